#include "graft/dnn/matrix_mul_geometry.h"

namespace graft::dnn {
namespace {

MatrixStrides matrix_strides(const TensorShape& operand, bool transposed) {
  const int64_t width = operand[operand.ndim - 1];
  return transposed ? MatrixStrides{1, width} : MatrixStrides{width, 1};
}

TensorLayout batch_layout(const TensorLayout& operand, const TensorShape& output) {
  TensorLayout layout(TensorShape(std::span(output.begin(), output.ndim - 2)), operand.dtype);
  for (int axis = 0; axis < layout.ndim; ++axis) {
    const int own = axis - (output.ndim - operand.ndim);
    layout.stride[axis] = own < 0 || operand[own] == 1 ? 0 : operand.product(own + 1, operand.ndim);
  }
  return layout;
}

}  // namespace

MatrixMulGeometry::MatrixMulGeometry(const MatrixMul::Param& param, const Problem& problem)
    : m(problem.outputs[0][problem.outputs[0].ndim - 2]),
      n(problem.outputs[0][problem.outputs[0].ndim - 1]),
      k(problem.inputs[0][problem.inputs[0].ndim - (param.transpose_a ? 2 : 1)]),
      a(matrix_strides(problem.inputs[0], param.transpose_a)),
      b(matrix_strides(problem.inputs[1], param.transpose_b)),
      a_batch(batch_layout(problem.inputs[0], problem.outputs[0])),
      b_batch(batch_layout(problem.inputs[1], problem.outputs[0])) {
  const TensorShape& b_shape = problem.inputs[1];
  if (!param.transpose_a && b_shape.product(0, b_shape.ndim - 2) == 1) {
    m *= batch();
    a_batch.ndim = b_batch.ndim = 0;
  }
}

}  // namespace graft::dnn
