// Products in which each element of the larger operand is used about once, so that it is best read
// where it lies.
#pragma once

#include "graft/dnn/simd/gemm.h"

namespace graft::dnn::simd {

struct MatrixVectorKernel {
  /// Multiplies `a`, whose step is 1, by a contiguous column, into the first column of `c`.
  void (*dot_rows)(const RowSet& a, const float* column, const Destination& c);
  /// Adds `factors[i * factor_step]` times row i of `b` to `sums`, for each of `rows`.
  void (*add_rows)(const float* factors, int64_t factor_step, const float* b, int64_t b_stride,
                   int64_t rows, std::span<float> sums);
};

/// The version for the current instruction set.
MatrixVectorKernel matrix_vector_kernel();

}  // namespace graft::dnn::simd
