// The matrix product that all our convolutions and products are made of.
#pragma once

#include <cstdint>
#include <span>

#include "graft/dnn/simd/epilogue.h"

namespace graft::dnn::simd {

/// The left operand, read where it lies. A row is made of runs of equal length, as a convolution's
/// window is: element j of run r of row i is data[rows[i] + runs[r] + j * step].
struct RowSet {
  const float* data;
  std::span<const int64_t> rows;
  std::span<const int64_t> runs;
  int64_t run_length;
  int64_t step = 1;
};

/// Multiplies `a` by a panel: for each element of a row of `a`, `columns` values padded to whole
/// vectors. Meanwhile it fetches `upcoming` into the cache.
using GemmFunction = void (*)(const RowSet& a, const float* panel, int64_t columns,
                              const Destination& c, std::span<const float> upcoming);

struct GemmKernel {
  GemmFunction multiply;
  /// The floats in a vector.
  int64_t lanes;
  /// The vectors in the widest panel.
  int64_t panel_vectors;
};

/// The version for the current instruction set.
GemmKernel gemm_kernel();

}  // namespace graft::dnn::simd
