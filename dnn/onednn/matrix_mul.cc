#include "graft/dnn/onednn/matrix_mul.h"

#include "graft/dnn/matrix_mul_geometry.h"
#include "graft/dnn/onednn/product.h"

namespace graft::dnn::onednn {
namespace {

// oneDNN wants operands of one rank, with size 1 on the axes that they repeat.
TensorLayout operand_layout(const TensorLayout& batch, int64_t rows, int64_t columns,
                            bool transposed) {
  TensorShape shape;
  for (int axis = 0; axis < batch.ndim; ++axis) {
    shape.push_back(batch.stride[axis] == 0 ? 1 : batch[axis]);
  }
  shape.push_back(rows);
  shape.push_back(columns);
  TensorLayout layout(shape);
  if (transposed && rows > 1 && columns > 1) {
    layout.stride[batch.ndim] = 1;
    layout.stride[batch.ndim + 1] = rows;
  }
  return layout;
}

}  // namespace

Kernel bind_matrix_mul(const MatrixMul::Param& param, const Problem& problem) {
  const MatrixMulGeometry g(param, problem);
  const TensorLayout b_layout = operand_layout(g.b_batch, g.k, g.n, param.transpose_b);
  const bool packs = problem.is_lasting(1) && b_layout.ndim == 2;
  TensorLayout repeated = g.a_batch;
  repeated.stride = {};

  const Descriptor a = Descriptor::of(operand_layout(g.a_batch, g.m, g.k, param.transpose_a));
  const Descriptor b = packs ? Descriptor::any(b_layout) : Descriptor::of(b_layout);
  const Descriptor bias = Descriptor::of(operand_layout(repeated, 1, g.n, false));
  const Descriptor c = Descriptor::of(operand_layout(g.a_batch.shape(), g.m, g.n, false));
  const Primitive primitive(problem.threads, [&](const Request& request) {
    return dnnl_matmul_primitive_desc_create(request.result, request.engine, a.get(), b.get(),
                                             param.epilogue.has_bias ? bias.get() : nullptr,
                                             c.get(), request.attr);
  });
  Kernel kernel = product_kernel(primitive, param.epilogue, problem, g.flops());
  if (packs) {
    kernel.packings = {
        reordering(1, Descriptor::of(b_layout), primitive.descriptor(DNNL_ARG_WEIGHTS))};
  }
  return kernel;
}

}  // namespace graft::dnn::onednn
