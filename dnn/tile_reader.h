// Brings the tiles of one input into the form that an elementwise function reads.
#pragma once

#include <optional>

#include "graft/dnn/cast.h"
#include "graft/dnn/elemwise_run.h"
#include "graft/dnn/strided_copy.h"

namespace graft::dnn {

class TileReader {
 public:
  /// The most that a tile may take. The buffers of a few operands stay in L1 together.
  static constexpr int64_t tile_bytes = 4096;

  struct Buffer {
    alignas(memory_alignment) std::byte bytes[tile_bytes];
    const std::byte* source = nullptr;
    int64_t rows = 0;
    int64_t columns = 0;
  };

  TileReader() = default;
  /// For tiles of a matrix of `rows` by `columns` elements of type `stored`, which are wanted
  /// consecutive and as `computed`. A tile of several rows has all columns.
  TileReader(DType stored, DType computed, BlockCopy::Strides from, int64_t rows, int64_t columns) {
    const auto size = static_cast<int64_t>(size_of(stored));
    const BlockCopy::Strides packed{columns * size, size};
    const bool consecutive =
        (columns == 1 || from.column == size) && (rows == 1 || from.row == packed.row);
    repeats_ = !consecutive && from.row == 0 && from.column == 0;
    if (!consecutive) gather_.emplace(size, from, packed);
    if (stored != computed) widen_ = fast_converter(stored, computed);
  }

  /// True if a tile has one value, which `read` gives `ElemwiseRun::repeat_length` times.
  bool repeats() const { return repeats_; }
  bool needs_buffer() const { return gather_ || widen_ != nullptr; }
  bool needs_whole_buffer() const { return !repeats_ && needs_buffer(); }

  const void* read(const std::byte* source, int64_t rows, int64_t columns, Buffer& buffer) const {
    if (!needs_buffer()) return source;
    if (repeats_) {
      rows = 1;
      columns = ElemwiseRun::repeat_length;
    }
    // An input that is broadcast over the tiles is prepared only once.
    if (source == buffer.source && rows <= buffer.rows && columns == buffer.columns) {
      return buffer.bytes;
    }
    buffer.source = source;
    buffer.rows = rows;
    buffer.columns = columns;
    alignas(memory_alignment) std::byte gathered[tile_bytes];
    if (gather_) (*gather_)(source, widen_ != nullptr ? gathered : buffer.bytes, rows, columns);
    if (widen_ != nullptr) widen_(gather_ ? gathered : source, buffer.bytes, rows * columns);
    return buffer.bytes;
  }

 private:
  bool repeats_ = false;
  // Set unless a tile's elements are consecutive.
  std::optional<BlockCopy> gather_;
  // Set unless they have the function's type.
  ConvertRun widen_ = nullptr;
};

/// What the vector form of `mode` costs, roughly, in additions of floats.
inline int64_t vector_cost(Elemwise::Mode mode) {
  using enum Elemwise::Mode;
  constexpr std::array transcendental = {Exp,  Log,      Tanh,     Erf, Sigmoid, Silu,
                                         Gelu, GeluTanh, Softplus, Pow, Elu};
  return std::ranges::count(transcendental, mode) > 0 ? 3 : 1;
}

}  // namespace graft::dnn
