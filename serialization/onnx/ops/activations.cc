// The activations that have parameters or are compositions, and the softmax family.
#include <cfloat>
#include <cmath>

#include "graft/opr/arg_reduce.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/io.h"
#include "graft/opr/reshape.h"
#include "graft/opr/softmax.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

using opr::Cast;
using Mode = opr::Elemwise::Mode;

SymbolVar apply(Mode mode, SymbolVar x, float alpha = 0, float beta = 0) {
  return opr::Elemwise::make({x}, {mode, alpha, beta});
}

// A bound that the one-pass Clip can hold.
std::optional<float> constant_bound(SymbolVar bound, float absent) {
  if (!bound) return absent;
  const std::optional<HostTensorND> value = known_value(bound);
  if (!value || value->size() != 1) return std::nullopt;
  const float narrow = value->to_vector<float>()[0];
  return narrow == value->to_vector<double>()[0] ? std::optional(narrow) : std::nullopt;
}

SymbolVar clip(OnnxNode& node) {
  SymbolVar x = node.input(0);
  if (node.opset() < 11 || node.has("min") || node.has("max")) {
    return opr::clip(x, node.real("min", -FLT_MAX), node.real("max", FLT_MAX));
  }
  const SymbolVar low = node.optional_input(1);
  const SymbolVar high = node.optional_input(2);
  const std::optional<float> constant_low = constant_bound(low, -INFINITY);
  const std::optional<float> constant_high = constant_bound(high, INFINITY);
  if (is_floating(x.dtype()) && constant_low && constant_high) {
    return opr::clip(x, *constant_low, *constant_high);
  }
  if (low) x = opr::max(x, low.reshape(TensorShape{}));
  return high ? opr::min(x, high.reshape(TensorShape{})) : x;
}

// Before opset 7, a list of slopes ran along the channels.
SymbolVar prelu(OnnxNode& node) {
  const SymbolVar x = node.input(0);
  SymbolVar slope = node.input(1);
  if (node.opset() < 7 && required_rank(node, slope) == 1) {
    slope = with_trailing_axes(slope, required_rank(node, x) - 2);
  }
  return opr::Elemwise::make({x, slope}, Mode::Prelu);
}

SymbolVar selu(OnnxNode& node) {
  const bool is_rounded = node.opset() < 6;
  const float alpha = node.real("alpha", is_rounded ? 1.6732F : 1.67326319217681884765625F);
  const float gamma = node.real("gamma", is_rounded ? 1.0507F : 1.05070102214813232421875F);
  return apply(Mode::Elu, node.input(0), alpha) * gamma;
}

SymbolVar celu(OnnxNode& node) {
  const float alpha = node.real("alpha", 1);
  const SymbolVar x = node.input(0);
  return opr::where(x > 0, x, apply(Mode::Expm1, opr::min(x, 0) / alpha) * alpha);
}

SymbolVar shrink(OnnxNode& node) {
  const float bias = node.real("bias", 0);
  const float bound = node.real("lambd", 0.5F);
  const DType dtype = node.input(0).dtype();
  const SymbolVar x = Cast::make(node.input(0), is_floating(dtype) ? dtype : DType::Float64);
  const SymbolVar above = opr::where(x > bound, x - bias, x.make_scalar(0));
  return Cast::make(opr::where(x < -bound, x + bias, above), dtype);
}

SymbolVar swish(OnnxNode& node) {
  const float alpha = node.real("alpha", 1);
  const SymbolVar x = node.input(0);
  return alpha == 1 ? apply(Mode::Silu, x) : x * opr::sigmoid(x * alpha);
}

// Before opset 13, these ran over all the axes from `axis` on, taken together.
SymbolVar over_lines(OnnxNode& node, const std::function<SymbolVar(SymbolVar, int64_t)>& function) {
  const bool flattens = node.opset() < 13;
  const int64_t axis = node.integer("axis", flattens ? 1 : -1);
  const SymbolVar x = node.input(0);
  const Shape& shape = x.type().shape;
  bool is_one_axis = !flattens || axis == -1;
  if (!is_one_axis && shape.has_rank() && axis < shape.rank()) {
    const auto after = shape.dims().begin() + normalize_axis(axis, shape.rank()) + 1;
    is_one_axis = Shape(std::vector<Dim>(after, shape.dims().end())).nr_elements() == 1;
  }
  return is_one_axis ? function(x, axis) : opr::reshape_like(function(as_matrix(x, axis), 1), x);
}

SymbolVar softmax(OnnxNode& node, bool log) {
  return over_lines(node,
                    [&](SymbolVar x, int64_t axis) { return opr::Softmax::make(x, {axis, log}); });
}

SymbolVar hardmax(OnnxNode& node) {
  return over_lines(node, [&](SymbolVar x, int64_t axis) {
    const SymbolVar best = opr::ArgReduce::make(x, {.axis = axis, .keep_dims = true});
    return Cast::make(opr::equal(best, places_along(node, x, axis)), x.dtype());
  });
}

}  // namespace

void add_activations(ConverterTable& table) {
  table.add("Celu", celu);
  table.add("Clip", clip);
  table.add("Elu",
            [](OnnxNode& node) { return apply(Mode::Elu, node.input(0), node.real("alpha", 1)); });
  table.add("Gelu", [](OnnxNode& node) {
    const auto mode =
        node.choice<Mode>("approximate", {{"none", Mode::Gelu}, {"tanh", Mode::GeluTanh}});
    return apply(mode, node.input(0));
  });
  table.add("HardSigmoid", [](OnnxNode& node) {
    return apply(Mode::HardSigmoid, node.input(0), node.real("alpha", 0.2F),
                 node.real("beta", 0.5F));
  });
  table.add("HardSwish",
            [](OnnxNode& node) { return apply(Mode::HardSwish, node.input(0), 1.0F / 6, 0.5F); });
  table.add("Hardmax", hardmax);
  table.add("LeakyRelu", [](OnnxNode& node) {
    return apply(Mode::LeakyRelu, node.input(0), node.real("alpha", 0.01F));
  });
  table.add("LogSoftmax", [](OnnxNode& node) { return softmax(node, true); });
  table.add("Mish", [](OnnxNode& node) {
    return node.input(0) * opr::tanh(apply(Mode::Softplus, node.input(0)));
  });
  table.add("PRelu", prelu);
  table.add("Selu", selu);
  table.add("Shrink", shrink);
  table.add("Softmax", [](OnnxNode& node) { return softmax(node, false); });
  table.add("Softsign",
            [](OnnxNode& node) { return node.input(0) / (opr::abs(node.input(0)) + 1); });
  table.add("Swish", swish);
  table.add("ThresholdedRelu", [](OnnxNode& node) {
    const SymbolVar x = node.input(0);
    return opr::where(x > node.real("alpha", 1), x, x.make_scalar(0));
  });
}

}  // namespace graft::serialization::onnx
