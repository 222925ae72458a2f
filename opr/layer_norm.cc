#include "graft/opr/layer_norm.h"

#include "graft/dnn/add_layer_norm.h"
#include "graft/graph/registry.h"
#include "graft/graph/transient_operators.h"
#include "graft/opr/add_layer_norm.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/reduce.h"

namespace graft::opr {
namespace {

SymbolVarArray with_affine(SymbolVarArray inputs, SymbolVar scale, SymbolVar bias) {
  GRAFT_CHECK(scale || !bias, "LayerNorm: expected a scale with the bias, got none");
  if (scale) inputs.push_back(scale);
  if (bias) inputs.push_back(bias);
  return inputs;
}

Shape row_of(const Shape& x) { return {x.has_rank() ? x[normalize_axis(-1, x.rank())] : Dim()}; }

// The type of `x` normalized, where the scale is input `scale`.
TensorType normalized(const Inference& inputs, const Shape& x, size_t scale) {
  const Shape row = row_of(x);
  for (size_t i = scale; i < inputs.nr_inputs(); ++i) {
    GRAFT_CHECK(!differ(inputs.shape(i), row), "expected a ", i == scale ? "scale" : "bias",
                " of shape ", row, ", got ", inputs.shape(i));
  }
  return {inputs.common_float_dtype(), x};
}

}  // namespace

GRAFT_REGISTER_OPERATOR(LayerNorm);

SymbolVar LayerNorm::make(SymbolVar x, SymbolVar scale, SymbolVar bias, const Param& param,
                          const OperatorNodeConfig& config) {
  return insert(with_affine({x}, scale, bias), param, config).output();
}

std::vector<TensorType> LayerNorm::infer(const Inference& inputs) const {
  return {normalized(inputs, inputs.shape(0), 1)};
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

GRAFT_REGISTER_TRANSIENT_OPERATOR(AddLayerNorm);

SymbolVar AddLayerNorm::make(SymbolVar a, SymbolVar b, SymbolVar scale, SymbolVar bias,
                             const Param& param, const OperatorNodeConfig& config) {
  return insert(with_affine({a, b}, scale, bias), param, config).output();
}

std::vector<TensorType> AddLayerNorm::infer(const Inference& inputs) const {
  const Shape& a = inputs.shape(0);
  const Shape& b = inputs.shape(1);
  GRAFT_CHECK(!differ(row_of(a), row_of(b)), "expected rows of one length, got ", a, " and ", b);
  return {normalized(inputs, broadcast(a, b), 2)};
}

Implementation AddLayerNorm::bind(const Binder& binder) const {
  return binder.kernel<dnn::AddLayerNorm>(param());
}

SymbolVarArray AddLayerNorm::decompose(const SymbolVarArray& inputs) const {
  const auto given = [&](size_t i) { return i < inputs.size() ? inputs[i] : SymbolVar(); };
  return {LayerNorm::make(inputs[0] + inputs[1], given(2), given(3), param())};
}

}  // namespace graft::opr
