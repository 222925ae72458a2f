#include "graft/opr/random.h"

#include "graft/graph/registry.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/integer_lists.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"

namespace graft::opr {
namespace {

SymbolVar kept_share(SymbolVar ratio, DType dtype) {
  return Cast::make(1 - ratio.reshape(TensorShape{}), dtype);
}

SymbolVar scale_kept(SymbolVar x, SymbolVar is_kept, SymbolVar ratio) {
  return where(is_kept, x / kept_share(ratio, x.dtype()), x.make_scalar(0));
}

}  // namespace

GRAFT_REGISTER_OPERATOR(RandomTensor);

SymbolVar RandomTensor::make(SymbolVar shape, const Param& param,
                             const OperatorNodeConfig& config) {
  return insert({shape}, param, config).output();
}

std::vector<TensorType> RandomTensor::infer(const Inference& inputs) const {
  const DType dtype = param().dtype;
  GRAFT_CHECK(is_floating(dtype) && !is_half(dtype), "expected float32 or float64, got ", dtype);
  return {{dtype, inputs.as_shape(0)}};
}

Implementation RandomTensor::bind(const Binder& binder) const {
  return binder.kernel<dnn::RandomTensor>(param());
}

GRAFT_REGISTER_OPERATOR(Dropout);

SymbolVarArray Dropout::make(SymbolVar x, SymbolVar ratio, const Param& param,
                             const OperatorNodeConfig& config) {
  return insert({x, ratio}, param, config).outputs();
}

std::vector<TensorType> Dropout::infer(const Inference& inputs) const {
  inputs.common_float_dtype(1);
  expect_one_element(inputs, 1, "the ratio");
  if (const HostTensorND* given = inputs.tensor(1); given != nullptr && param().training) {
    const double ratio = given->to_vector<double>()[0];
    GRAFT_CHECK(ratio >= 0 && ratio < 1, "expected a ratio from 0 to below 1, got ", ratio);
  }
  return {{inputs.common_float_dtype(0, 1), inputs.shape(0)}, {DType::Bool, inputs.shape(0)}};
}

SymbolVarArray Dropout::decompose(const SymbolVarArray& inputs) const {
  const SymbolVar x = inputs[0];
  if (!param().training) return {x, broadcast_like(scalar(x.graph(), 1, DType::Bool), x)};
  const SymbolVar draws = RandomTensor::make(x.symshape(), {.seed = param().seed});
  const SymbolVar is_kept = draws >= Cast::make(inputs[1].reshape(TensorShape{}), DType::Float32);
  return {scale_kept(x, is_kept, inputs[1]), is_kept};
}

std::optional<SymbolVar> Dropout::grad(const GradQuery& query) const {
  const SymbolVar g = query.output_grad();
  const SymbolVar ratio = query.input(1);
  if (!param().training) return query.wrt == 0 ? g : SymbolVar();
  if (query.wrt == 0) return scale_kept(g, query.output(1), ratio);
  return reshape_like(
      Cast::make(reduce_sum(g * query.output()) / kept_share(ratio, g.dtype()), ratio.dtype()),
      ratio);
}

}  // namespace graft::opr
