// Batch, layer, group and instance normalization.

#include "graft/opr/arithmetic.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/channels.h"
#include "graft/opr/io.h"
#include "graft/opr/layer_norm.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/families.h"

namespace graft::serialization::paddle {
namespace {

using opr::LayerNorm;

float epsilon_of(Node& node) { return static_cast<float>(node.real("epsilon", 1e-5)); }

SymbolVar batch_norm(Node& node) {
  const dnn::Format format = node.format();
  node.optional_input("MomentumTensor");
  const SymbolVar mean = node.input("Mean");
  const SymbolVar variance = node.input("Variance");
  const auto or_filled = [&](std::string_view slot, double value) {
    return node.has(slot) ? node.input(slot) : opr::broadcast_like(mean.make_scalar(value), mean);
  };
  const SymbolVar scale = or_filled("Scale", 1);
  const SymbolVar bias = or_filled("Bias", 0);
  // The statistics of a 16-bit network are float32.
  const SymbolVar x = opr::Cast::make(node.input(), mean.dtype());
  const bool is_stored = node.flag("use_global_stats") ||
                         (node.flag("is_test", true) && !node.flag("trainable_statistics"));
  const SymbolVar y =
      is_stored ? opr::BatchNorm::make(x, scale, bias, mean, variance,
                                       {.format = format, .epsilon = epsilon_of(node)})
                : opr::BatchNormTraining::make(x, scale, bias, mean, variance,
                                               {.format = format, .epsilon = epsilon_of(node)})
                      .y;
  return opr::Cast::make(y, node.input().dtype());
}

// Null if the slot is empty.
SymbolVar coefficients(Node& node, std::string_view slot) {
  const SymbolVar values = node.optional_input(slot);
  if (!values) return {};
  return opr::Cast::make(node.rank(values) == 1 ? values : values.flatten(), node.input().dtype());
}

SymbolVar layer_norm(Node& node) {
  const SymbolVar x = node.input();
  const int axis = normalize_axis(node.integer("begin_norm_axis", 1), node.rank(x));
  const SymbolVar bias = coefficients(node, "Bias");
  SymbolVar scale = coefficients(node, "Scale");
  if (bias && !scale) scale = opr::broadcast_like(bias.make_scalar(1), bias);
  const SymbolVar rows = axis + 1 == node.rank(x) ? x : as_matrix(x, axis);
  return opr::reshape_like(LayerNorm::make(rows, scale, bias, {.epsilon = epsilon_of(node)}), x);
}

// `groups` is a list of one number.
SymbolVar normalize_groups(Node& node, SymbolVar groups, dnn::Format format) {
  const SymbolVar x = node.input();
  SymbolVar y;
  if (format == dnn::Format::NCHW) {
    y = LayerNorm::make(reshape_to(x, {size_of_axis(x, 0), groups, -1}), {}, {},
                        {.epsilon = epsilon_of(node)});
  } else {
    const SymbolVar grouped =
        widened(reshape_to(x, {size_of_axis(x, 0), -1, groups, size_of_axis(x, -1) / groups}));
    const SymbolVar centred = grouped - opr::reduce_mean(grouped, {1, 3}, true);
    y = opr::Cast::make(
        centred / opr::sqrt(opr::reduce_mean(centred * centred, {1, 3}, true) + epsilon_of(node)),
        x.dtype());
  }
  y = opr::reshape_like(y, x);
  if (const SymbolVar scale = coefficients(node, "Scale"))
    y = y * opr::along_channels(scale, y, format);
  if (const SymbolVar bias = coefficients(node, "Bias"))
    y = y + opr::along_channels(bias, y, format);
  return y;
}

SymbolVar group_norm(Node& node) {
  const int64_t groups = node.integer("groups");
  GRAFT_CHECK(groups >= 1, "expected at least 1 group, got ", groups);
  return normalize_groups(node, opr::integers(node.graph(), {groups}), node.format());
}

}  // namespace

void add_normalizations(ConverterTable& table) {
  table.add("batch_norm", batch_norm, "Y");
  table.add("sync_batch_norm", batch_norm, "Y");
  table.add("group_norm", group_norm, "Y");
  table.add(
      "instance_norm",
      [](Node& node) {
        return normalize_groups(node, size_of_axis(node.input(), 1), dnn::Format::NCHW);
      },
      "Y");
  table.add("layer_norm", layer_norm, "Y");
}

}  // namespace graft::serialization::paddle
