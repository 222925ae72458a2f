#include "graft/opr/layer_norm.h"

#include "graft/graph/registry.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/reduce.h"

namespace graft::opr {

GRAFT_REGISTER_OPERATOR(LayerNorm);

SymbolVar LayerNorm::make(SymbolVar x, SymbolVar scale, SymbolVar bias, const Param& param,
                          const OperatorNodeConfig& config) {
  GRAFT_CHECK(scale || !bias, "LayerNorm: expected a scale with the bias, got none");
  SymbolVarArray inputs = {x};
  if (scale) inputs.push_back(scale);
  if (bias) inputs.push_back(bias);
  return insert(inputs, param, config).output();
}

std::vector<TensorType> LayerNorm::infer(const Inference& inputs) const {
  const Shape& x = inputs.shape(0);
  const Shape row{x.has_rank() ? x[normalize_axis(-1, x.rank())] : Dim()};
  for (size_t i = 1; i < inputs.nr_inputs(); ++i) {
    GRAFT_CHECK(!differ(inputs.shape(i), row), "expected a ", i == 1 ? "scale" : "bias",
                " of shape ", row, ", got ", inputs.shape(i));
  }
  return {{inputs.common_float_dtype(), x}};
}

Implementation LayerNorm::bind(const Binder& binder) const {
  return binder.kernel<dnn::LayerNorm>(param());
}

SymbolVarArray LayerNorm::decompose(const SymbolVarArray& inputs) const {
  const DType dtype = inputs[0].dtype();
  const auto wide = [&](size_t i) {
    return Cast::make(inputs[i], is_half(dtype) ? DType::Float32 : dtype);
  };
  SymbolVar y = wide(0);
  if (param().centred) y = y - reduce_mean(y, {-1}, true);
  y = y / sqrt(reduce_mean(y * y, {-1}, true) + param().epsilon);
  if (inputs.size() > 1) y = y * wide(1);
  if (inputs.size() > 2) y = y + wide(2);
  return {Cast::make(y, dtype)};
}

}  // namespace graft::opr
