// The normalizations. The common ones become a BatchNorm or a LayerNorm.
#include <algorithm>

#include "graft/opr/arithmetic.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/cast.h"
#include "graft/opr/channels.h"
#include "graft/opr/io.h"
#include "graft/opr/layer_norm.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

using opr::Cast;
using Axes = std::vector<int64_t>;

struct Moments {
  SymbolVar mean;
  SymbolVar deviation;
};

Moments moments(SymbolVar x, const Axes& axes, float epsilon) {
  const SymbolVar mean = opr::reduce_mean(x, axes, true);
  const SymbolVar centred = x - mean;
  const SymbolVar deviation = opr::sqrt(opr::reduce_mean(centred * centred, axes, true) + epsilon);
  return {mean, deviation};
}

// `x` in the type that "stash_type" asks for, but never in a narrower one than float32 or its own.
SymbolVar stashed(SymbolVar x, DType stash) {
  return stash == DType::Float64 ? Cast::make(x, stash) : widened(x);
}

// The axes from `axis` to the last, counted from the back.
Axes axes_from(const OnnxNode& node, SymbolVar x, int64_t axis) {
  const int rank = axis < 0 && !x.type().shape.has_rank() ? max_rank : required_rank(node, x);
  return axis_range(normalize_axis(axis, rank) - rank, 0);
}

// Normalizes over the axes from `axis` on. A scale and a bias, which may be null, go into the same
// node where they have the type of `x` and the shape of its last axis.
SymbolVar normalize_from(const OnnxNode& node, SymbolVar x, int64_t axis,
                         const opr::LayerNorm::Param& param, SymbolVar scale = {},
                         SymbolVar bias = {}) {
  const bool is_last = axes_from(node, x, axis).size() == 1;
  const auto fits = [&](SymbolVar vector) {
    const Shape& shape = vector.type().shape;
    return vector.dtype() == x.dtype() && shape.has_rank() && shape.rank() == 1 &&
           differ(shape[0], 1);
  };
  if (is_last && (!scale || fits(scale)) && (!bias || fits(bias)))
    return opr::LayerNorm::make(x, scale, bias, param);
  SymbolVar y = opr::reshape_like(opr::LayerNorm::make(as_matrix(x, axis), {}, {}, param), x);
  if (scale) y = Cast::make(y, scale.dtype()) * scale;
  return bias ? y + bias : y;
}

SymbolVar scale_channels(OnnxNode& node, SymbolVar y) {
  const auto operand = [&](size_t index) {
    expect_rank(node.input(index), 1, index == 1 ? "the scale" : "the bias");
    return opr::along_channels(node.input(index), y, dnn::Format::NCHW);
  };
  return y * operand(1) + operand(2);
}

// x, the scale, the bias, the mean and the variance. From opset 14 their types may differ.
SymbolVarArray batch_norm_operands(OnnxNode& node) {
  SymbolVarArray operands;
  for (size_t i = 0; i < 5; ++i) operands.push_back(node.input(i));
  const auto count = [&](DType dtype) {
    return std::ranges::count(operands, dtype, &SymbolVar::dtype);
  };
  if (count(operands[0].dtype()) == 5) return operands;
  const DType common = count(DType::Float64) > 0 ? DType::Float64 : DType::Float32;
  for (SymbolVar& operand : operands) operand = Cast::make(operand, common);
  return operands;
}

// Before opset 14, only the outputs that were asked for told training from inference.
bool is_training(OnnxNode& node) {
  if (node.opset() >= 14 || node.has("training_mode")) return node.flag("training_mode");
  if (node.opset() < 7 && node.integer("is_test", 0) != 0) return false;
  return node.wants_output(1) || node.wants_output(2) || node.wants_output(3) ||
         node.wants_output(4);
}

SymbolVarArray batch_norm(OnnxNode& node) {
  const float epsilon = node.real("epsilon", 1e-5F);
  const float momentum = node.real("momentum", 0.9F);
  const bool spatial = node.flag("spatial", true);
  const bool training = is_training(node);
  const SymbolVarArray in = batch_norm_operands(node);
  const DType dtype = node.input(0).dtype();
  if (training) {
    if (!spatial) node.refuse("spatial");
    const auto out = opr::BatchNormTraining::make(in[0], in[1], in[2], in[3], in[4],
                                                  {.epsilon = epsilon, .momentum = momentum});
    const DType statistics = node.input(3).dtype();
    return {Cast::make(out.y, dtype), Cast::make(out.running_mean, statistics),
            Cast::make(out.running_variance, statistics), out.batch_mean, out.batch_variance};
  }
  // Without `spatial`, there are statistics for each element of a sample.
  if (!spatial && required_rank(node, in[1]) > 1) {
    return {Cast::make((in[0] - in[3]) / opr::sqrt(in[4] + epsilon) * in[1] + in[2], dtype)};
  }
  const bool is_one_channel = in[0].type().shape.has_rank() && in[0].type().shape.rank() == 1;
  const SymbolVar x = with_trailing_axes(in[0], is_one_channel ? 1 : 0);
  const SymbolVar y = opr::BatchNorm::make(x, in[1], in[2], in[3], in[4], {.epsilon = epsilon});
  return {Cast::make(is_one_channel ? y.flatten() : y, dtype)};
}

SymbolVar instance_norm(OnnxNode& node) {
  const float epsilon = node.real("epsilon", 1e-5F);
  return scale_channels(node, normalize_from(node, node.input(0), 2, {epsilon}));
}

// Opset 18 has a scale and a bias for each group, and opset 21 for each channel.
SymbolVar group_norm(OnnxNode& node) {
  const float epsilon = node.real("epsilon", 1e-5F);
  const int64_t groups = node.integer("num_groups");
  const DType stash = node.dtype("stash_type", DType::Float32);
  const SymbolVar x = node.input(0);
  GRAFT_CHECK(groups >= 1, "expected at least 1 group, got ", groups);
  const SymbolVar per_group = size_of_axis(x, 1) / opr::integers(node.graph(), {groups});
  const SymbolVar pixels = size_product(x, 2);
  const SymbolVar grouped = reshape_to(x, {size_of_axis(x, 0), groups, per_group * pixels});
  const SymbolVar y =
      Cast::make(normalize_from(node, stashed(grouped, stash), 2, {epsilon}), x.dtype());
  return node.opset() < 21 ? opr::reshape_like(scale_channels(node, y), x)
                           : scale_channels(node, opr::reshape_like(y, x));
}

SymbolVarArray layer_norm(OnnxNode& node) {
  const float epsilon = node.real("epsilon", 1e-5F);
  const int64_t axis = node.integer("axis", -1);
  const DType stash = node.dtype("stash_type", DType::Float32);
  const SymbolVar x = node.input(0);
  const SymbolVar y = normalize_from(node, stash == DType::Float64 ? stashed(x, stash) : x, axis,
                                     {epsilon}, node.input(1), node.optional_input(2));
  if (!node.wants_output(1) && !node.wants_output(2)) return {y};
  const Moments parts = moments(stashed(x, stash), axes_from(node, x, axis), epsilon);
  return {y, Cast::make(parts.mean, stash), Cast::make(1 / parts.deviation, stash)};
}

SymbolVar rms_norm(OnnxNode& node) {
  const float epsilon = node.real("epsilon", 1e-5F);
  const int64_t axis = node.integer("axis", -1);
  const SymbolVar x = stashed(node.input(0), node.dtype("stash_type", DType::Float32));
  return normalize_from(node, x, axis, {epsilon, false}, node.input(1));
}

SymbolVar mean_variance_norm(OnnxNode& node) {
  const Axes axes = node.has("axes") ? node.integers("axes") : Axes{0, 2, 3};
  const SymbolVar x = widened(node.input(0));
  const Moments parts = moments(x, axes, 0);
  return Cast::make((x - parts.mean) / (parts.deviation + 1e-9), node.input(0).dtype());
}

// A line of zeros stays as it is.
SymbolVar lp_norm(OnnxNode& node) {
  const Axes axes = {node.integer("axis", -1)};
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) node.refuse("p");
  const SymbolVar x = widened(node.input(0));
  const SymbolVar norm = p == 1 ? opr::reduce_sum(opr::abs(x), axes, true)
                                : opr::sqrt(opr::reduce_sum(x * x, axes, true));
  const SymbolVar divisor = opr::where(opr::equal(norm, 0), x.make_scalar(1), norm);
  return Cast::make(x / divisor, node.input(0).dtype());
}

// The mean square of neighbouring channels is an average pool along that axis.
SymbolVar local_response_norm(OnnxNode& node) {
  const float alpha = node.real("alpha", 1e-4F);
  const float beta = node.real("beta", 0.75F);
  const float bias = node.real("bias", 1);
  const int64_t size = node.integer("size");
  GRAFT_CHECK(size >= 1, "expected a size of at least 1, got ", size);
  const SymbolVar x = widened(node.input(0));
  const SymbolVar squares =
      reshape_to(x * x, {size_of_axis(x, 0), 1, size_of_axis(x, 1), size_product(x, 2)});
  const SymbolVar mean = opr::Pooling::make(squares, {.mode = opr::Pooling::Mode::Average,
                                                      .window = {size, 1},
                                                      .pads = {(size - 1) / 2, 0, size / 2, 0}});
  return Cast::make(x * opr::pow(opr::reshape_like(mean, x) * alpha + bias, -beta),
                    node.input(0).dtype());
}

}  // namespace

void add_normalizations(ConverterTable& table) {
  table.add("BatchNormalization", batch_norm);
  table.add("GroupNormalization", group_norm);
  table.add("InstanceNormalization", instance_norm);
  table.add("LayerNormalization", layer_norm);
  table.add("LpNormalization", lp_norm);
  table.add("LRN", local_response_norm);
  table.add("MeanVarianceNormalization", mean_variance_norm);
  table.add("RMSNormalization", rms_norm);
}

}  // namespace graft::serialization::onnx
