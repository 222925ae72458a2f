#include "graft/opr/fake_quantize.h"

#include <cmath>

#include "graft/graph/registry.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/io.h"
#include "graft/opr/quantize.h"
#include "graft/opr/reduce.h"

namespace graft::opr {
namespace {

void check_scales(const FakeQuantizeParam& param, const Shape& x) {
  const HostTensorND& scales = param.scales;
  GRAFT_CHECK(scales.dtype() == DType::Float32 && scales.shape().ndim <= 1,
              "expected one float32 scale or a list of them, got ", scales.layout());
  for (const float scale : std::span(scales.ptr<float>(), scales.size())) {
    GRAFT_CHECK(std::isnormal(scale) && scale > 0, "expected positive scales, got ", scale);
  }
  if (scales.empty() || scales.shape().ndim == 0) return;
  GRAFT_CHECK(x.has_rank(), "expected a tensor of known rank for a list of scales");
  GRAFT_CHECK(!differ(x[normalize_axis(param.axis, x.rank())], scales.shape(0)),
              "expected a scale for each place on axis ", param.axis, " of ", x, ", got ",
              scales.size());
}

// The fixed scales, in a shape that broadcasts against `x`.
SymbolVar scales_for(SymbolVar x, const FakeQuantizeParam& param) {
  TensorShape shape = param.scales.shape();
  if (shape.ndim == 1) {
    const int rank = x.type().shape.rank();
    while (shape.ndim < rank - normalize_axis(param.axis, rank)) shape.push_back(1);
  }
  return ImmutableTensor::make(x.graph(), param.scales.reshaped(shape));
}

SymbolVar clamped(SymbolVar steps, const FakeQuantizeParam& param) {
  return clip(steps, static_cast<float>(param.low - param.zero_point),
              static_cast<float>(param.high - param.zero_point));
}

SymbolVar round_rows(SymbolVar x, const FakeQuantizeParam& param) {
  const auto levels = static_cast<float>(param.high - param.low);
  const SymbolVar least = min(reduce_min(x, {-1}, true), 0);
  const SymbolVar span = max(reduce_max(x, {-1}, true), 0) - least;
  const SymbolVar scale = where(equal(span, 0), x.make_scalar(1), span / levels);
  const SymbolVar zero = round(-least / scale);
  return (clip(round(x / scale, param.rounding) + zero, 0, levels) - zero) * scale;
}

}  // namespace

GRAFT_REGISTER_OPERATOR(FakeQuantize);

SymbolVar FakeQuantize::make(SymbolVar x, const Param& param, const OperatorNodeConfig& config) {
  return insert({x}, param, config).output();
}

std::vector<TensorType> FakeQuantize::infer(const Inference& inputs) const {
  GRAFT_CHECK(inputs.dtype(0) == DType::Float32, "expected float32, got ", inputs.type(0));
  const Param& p = param();
  GRAFT_CHECK(p.low >= INT8_MIN && p.low < p.high && p.high <= (p.low < 0 ? INT8_MAX : UINT8_MAX),
              "expected limits within int8 or uint8, got ", p.low, " and ", p.high);
  GRAFT_CHECK(p.low <= p.zero_point && p.zero_point <= p.high, "expected a zero point from ", p.low,
              " to ", p.high, ", got ", p.zero_point);
  check_scales(p, inputs.shape(0));
  return {inputs.type(0)};
}

SymbolVarArray FakeQuantize::decompose(const SymbolVarArray& inputs) const {
  const SymbolVar x = inputs[0];
  if (param().scales.empty()) return {round_rows(x, param())};
  const SymbolVar scales = scales_for(x, param());
  return {clamped(round(x / scales, param().rounding), param()) * scales};
}

std::optional<SymbolVar> FakeQuantize::grad(const GradQuery& query) const {
  if (param().scales.empty()) return query.output_grad();
  const SymbolVar x = query.input(0);
  const SymbolVar steps = round(x / scales_for(x, param()), param().rounding);
  return where(equal(steps, clamped(steps, param())), query.output_grad(), x.make_scalar(0));
}

}  // namespace graft::opr
