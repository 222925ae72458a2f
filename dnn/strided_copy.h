// The copies that the data-movement kernels are made of.
#pragma once

#include "graft/dnn/loop_nest.h"
#include "graft/dnn/simd/transpose.h"

namespace graft::dnn {

/// Copies rectangles of elements, in the way that suits their strides.
class BlockCopy {
 public:
  /// In bytes.
  struct Strides {
    int64_t row = 0;
    int64_t column = 0;
  };

  /// Elements have 1, 2, 4, 8 or 16 bytes.
  BlockCopy(int64_t element_size, Strides source, Strides target);
  BlockCopy() = default;

  void operator()(const std::byte* source, std::byte* target, int64_t rows, int64_t columns) const {
    function_(*this, source, target, rows, columns);
  }

 private:
  using Function = void (*)(const BlockCopy&, const std::byte*, std::byte*, int64_t, int64_t);

  template <int64_t Size>
  struct Methods;

  Function function_ = nullptr;
  simd::TransposeFunction transpose_ = nullptr;
  Strides source_;
  Strides target_;
};

/// Copies between two layouts of one shape, which must not be empty.
class StridedCopy {
 public:
  StridedCopy(const TensorLayout& source, const TensorLayout& target, int threads);

  void operator()(const std::byte* source, std::byte* target) const;

  /// One of `nr_pieces` even shares of the copy, for a caller that runs several side by side.
  void run_piece(const std::byte* source, std::byte* target, int piece, int nr_pieces) const;

 private:
  struct Plan {
    TiledNest tiles;
    BlockCopy block;
  };

  static Plan plan(const TensorLayout& source, const TensorLayout& target);

  Plan plan_;
  int threads_;
};

/// Zeroes memory, on up to `threads` threads.
void fill_with_zeros(std::byte* target, size_t bytes, int threads);

}  // namespace graft::dnn
