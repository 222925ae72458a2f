#include "graft/opr/matrix_mul.h"

#include "graft/graph/registry.h"
#include "graft/opr/epilogue.h"
#include "graft/opr/fused_products.h"
#include "graft/opr/reduce.h"

namespace graft::opr {
namespace {

Shape product_shape(const Inference& inputs, bool transpose_a, bool transpose_b) {
  const Shape& a = inputs.shape(0);
  const Shape& b = inputs.shape(1);
  GRAFT_CHECK(inputs.dtype(0) != DType::Bool, "expected numbers, got ", inputs.type(0));
  GRAFT_CHECK((!a.has_rank() || a.rank() >= 2) && (!b.has_rank() || b.rank() >= 2),
              "expected two tensors of rank 2 or more, got ", a, " and ", b);
  if (!a.has_rank() || !b.has_rank()) return Shape::unknown();
  const auto rows = [](const Shape& x, bool transposed) {
    return x[x.rank() - (transposed ? 1 : 2)];
  };
  const auto columns = [&](const Shape& x, bool transposed) { return rows(x, !transposed); };
  const auto batch = [](const Shape& x) {
    return Shape(std::vector<Dim>(x.dims().begin(), x.dims().end() - 2));
  };
  GRAFT_CHECK(!differ(columns(a, transpose_a), rows(b, transpose_b)), "expected ",
              columns(a, transpose_a), " rows on the right to match the columns on the left, got ",
              a, transpose_a ? " transposed" : "", " times ", b, transpose_b ? " transposed" : "");
  Shape shape = broadcast(batch(a), batch(b));
  shape.push_back(rows(a, transpose_a));
  shape.push_back(columns(b, transpose_b));
  return shape;
}

}  // namespace

GRAFT_REGISTER_OPERATOR(MatrixMul);

SymbolVar MatrixMul::make(SymbolVar a, SymbolVar b, const Param& param,
                          const OperatorNodeConfig& config) {
  return insert({a, b}, param, config).output();
}

std::vector<TensorType> MatrixMul::infer(const Inference& inputs) const {
  return {{inputs.common_dtype(), product_shape(inputs, param().transpose_a, param().transpose_b)}};
}

Implementation MatrixMul::bind(const Binder& binder) const {
  return binder.kernel<dnn::MatrixMul>({param().transpose_a, param().transpose_b});
}

std::optional<SymbolVar> MatrixMul::grad(const GradQuery& query) const {
  const auto [transpose_a, transpose_b] = param();
  const SymbolVar a = query.input(0);
  const SymbolVar b = query.input(1);
  const SymbolVar g = query.output_grad();
  if (query.wrt == 0) {
    return sum_like(
        transpose_a ? make(b, g, {transpose_b, true}) : make(g, b, {false, !transpose_b}), a);
  }
  return sum_like(transpose_b ? make(g, a, {true, transpose_a}) : make(a, g, {!transpose_a, false}),
                  b);
}

GRAFT_REGISTER_OPERATOR(MatrixMulBias);

SymbolVar MatrixMulBias::make(SymbolVar a, SymbolVar b, SymbolVar bias, SymbolVar residual,
                              Param param, const OperatorNodeConfig& config) {
  const SymbolVarArray inputs = epilogue_inputs(a, b, bias, residual, param.epilogue);
  return insert(inputs, param, config).output();
}

std::vector<TensorType> MatrixMulBias::infer(const Inference& inputs) const {
  const Shape product = product_shape(inputs, param().transpose_a, param().transpose_b);
  return {{inputs.common_dtype(),
           infer_epilogue(param().epilogue, inputs, product, dnn::Format::NHWC)}};
}

Implementation MatrixMulBias::bind(const Binder& binder) const {
  return binder.kernel<dnn::MatrixMul>(param());
}

SymbolVarArray MatrixMulBias::decompose(const SymbolVarArray& inputs) const {
  const SymbolVar product =
      MatrixMul::make(inputs[0], inputs[1], {param().transpose_a, param().transpose_b});
  return {apply_epilogue(param().epilogue, inputs, product, dnn::Format::NHWC)};
}

}  // namespace graft::opr
