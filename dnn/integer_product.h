// What the algorithms of integer convolutions and matrix products share. A matrix product is a
// convolution with one tap, on one image whose pixels are the rows.
#pragma once

#include <utility>

#include "graft/dnn/convolution_geometry.h"
#include "graft/dnn/gemm.h"
#include "graft/dnn/simd/requantize.h"

namespace graft::dnn {

/// The fast algorithms see x as uint8 and the weights as int8, whatever their types: flipping the
/// top bit moves a value and its zero point alike.
class IntegerProduct {
 public:
  IntegerProduct(const ConvGeometry& geometry, const IntegerEpilogue& epilogue,
                 const Problem& problem);

  const ConvGeometry& geometry() const { return geometry_; }
  int threads() const { return threads_; }
  /// The output's pixels, in all images.
  int64_t rows() const { return geometry_.batch * geometry_.output_pixels(); }

  /// The bits to flip in an element of x.
  uint8_t x_sign() const { return x_dtype_ == DType::Int8 ? 128 : 0; }
  bool has_zero_for_each_row() const { return x_zero_stride_ != 0; }
  int32_t x_zero(const KernelArgs& args, int64_t row = 0) const {
    return args.input<uint8_t>(2)[row * x_zero_stride_] ^ x_sign();
  }
  int8_t weight(const void* weights, int64_t index) const {
    return static_cast<int8_t>(static_cast<const uint8_t*>(weights)[index] ^ weight_sign_);
  }
  int8_t weight_zero(const KernelArgs& args, int64_t column) const {
    return weight(args.inputs[3], column * weight_zero_stride_);
  }
  bool has_weight_zeros(const KernelArgs& args) const;
  /// For a `Packing`: all that says which weight lies where.
  std::string weights_format() const;

  /// Writes offset - x_zero * column_sum for `columns`. Both arrays begin at the first of them.
  void start_sums(const KernelArgs& args, IndexRange columns, int32_t x_zero,
                  const int32_t* column_sums, int32_t* start) const;
  /// Takes complete sums through the epilogue, to their place in an NHWC output.
  void finish(const KernelArgs& args, IndexRange rows, IndexRange columns, const int32_t* sums,
              int64_t sums_stride) const;
  /// A fast kernel with one packing, of the weights.
  Kernel kernel(std::function<void(const KernelArgs&)> run, size_t workspace_bytes,
                Packing packing) const;

  /// For either format.
  Kernel reference() const;

 private:
  int64_t reference_sum(const KernelArgs& args, int64_t row, int64_t column) const;

  ConvGeometry geometry_;
  IntegerEpilogue epilogue_;
  int threads_;
  DType x_dtype_;
  uint8_t weight_sign_;
  int64_t x_zero_stride_;
  int64_t weight_zero_stride_;
  int64_t row_scales_stride_;
  simd::Requantizer requantizer_;
  simd::RequantizeFunctions requantize_;
};

/// How threads divide a grid of work: into `row_parts` by `column_parts`.
struct IntegerShares {
  /// A share costs its area, and `row_cost` and `column_cost` more for each that it has to fetch.
  IntegerShares(int threads, int64_t rows, int64_t columns, double row_cost, double column_cost);

  int count() const { return row_parts * column_parts; }
  IndexRange rows_of(int share) const { return all_rows.part(share / column_parts, row_parts); }
  IndexRange columns_of(int share) const {
    return all_columns.part(share % column_parts, column_parts);
  }

  IndexRange all_rows;
  IndexRange all_columns;
  int row_parts = 1;
  int column_parts = 1;
};

/// Hands out the parts of a workspace. Without memory it only counts their bytes.
class WorkspaceParts {
 public:
  explicit WorkspaceParts(std::byte* memory) : memory_(memory) {}

  template <class T>
  T* take(int64_t count) {
    const size_t offset = std::exchange(bytes_, bytes_ + align_up(count * sizeof(T)));
    return memory_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_ + offset);
  }
  size_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  size_t bytes_ = 0;
};

}  // namespace graft::dnn
