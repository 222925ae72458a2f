// A matrix product's sizes and strides, in the one form that all its algorithms read.
#pragma once

#include "graft/dnn/matrix_mul.h"

namespace graft::dnn {

/// Distances in elements, after any transposition.
struct MatrixStrides {
  int64_t row;
  int64_t column;
};

/// `batch` products of an m × k and a k × n matrix. Where they all share b and the rows of a
/// follow each other, they count as one product with more rows.
struct MatrixMulGeometry {
  MatrixMulGeometry(const MatrixMul::Param& param, const Problem& problem);

  int64_t m;
  int64_t n;
  int64_t k;
  MatrixStrides a;
  MatrixStrides b;
  /// The output's batch axes, with the operand's strides: `offset_of` finds a product's matrix.
  TensorLayout a_batch;
  TensorLayout b_batch;

  int64_t batch() const { return a_batch.product(0, a_batch.ndim); }
  double flops() const { return 2 * static_cast<double>(batch() * m * n) * static_cast<double>(k); }
};

}  // namespace graft::dnn
