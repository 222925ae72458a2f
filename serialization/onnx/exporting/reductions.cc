// Reductions, normalizations and the operators that choose by value.

#include "graft/opr/arg_reduce.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/channels.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/io.h"
#include "graft/opr/layer_norm.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/selection.h"
#include "graft/opr/softmax.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/onnx/exporting/images.h"
#include "graft/serialization/onnx/exporting/rules.h"

namespace graft::serialization::exporting {
namespace {

using opr::Cast;
using opr::Reduce;

bool pools_globally(const Reduce::Param& param, SymbolVar x) {
  const Shape& shape = x.type().shape;
  if (!param.keep_dims || !is_floating(x.dtype()) || x.dtype() == DType::Float64 ||
      !shape.has_rank() || shape.rank() < 3) {
    return false;
  }
  std::vector<int64_t> axes;
  for (const int64_t axis : param.axes) axes.push_back(normalize_axis(axis, shape.rank()));
  std::ranges::sort(axes);
  return axes == axis_range(2, shape.rank()) && shape.nr_elements() != 0;
}

SymbolVarArray reduce(const OperatorNode& node) {
  const Reduce::Param& param = param_of<Reduce>(node);
  const SymbolVar x = node.input(0);
  const DType dtype = x.dtype();
  if (dtype == DType::Bool) return computed_in(node, dtype, DType::Uint8);
  const bool compares = param.mode == Reduce::Mode::Max || param.mode == Reduce::Mode::Min;
  if (!compares || size_of(dtype) > 1) {
    if (SymbolVarArray wider = on_wider_integers(node, dtype); !wider.empty()) return wider;
  }
  if (param.mode == Reduce::Mode::Mean && pools_globally(param, x)) {
    return spell_as(node, {"GlobalAveragePool"}, {x});
  }
  const std::string type =
      param.mode == Reduce::Mode::Product ? "ReduceProd" : cat("Reduce", param.mode);
  return spell_as(node, {type, {{"keepdims", param.keep_dims}}},
                  {x, param.axes.empty() ? SymbolVar() : opr::integers(x.graph(), param.axes)});
}

SymbolVarArray arg_reduce(const OperatorNode& node) {
  const opr::ArgReduce::Param& param = param_of<opr::ArgReduce>(node);
  if (SymbolVarArray wider = on_wider_integers(node, node.input(0).dtype()); !wider.empty()) {
    return wider;
  }
  return spell_as(node,
                  {node.op().title(),
                   {{"axis", param.axis},
                    {"keepdims", param.keep_dims},
                    {"select_last_index", param.last_on_ties}}},
                  node.inputs());
}

SymbolVarArray cumulate(const OperatorNode& node) {
  const auto [product, exclusive, reverse] = param_of<opr::Cumulate>(node);
  const DType dtype = node.output().dtype();
  if (dtype == DType::Float16) return computed_in(node, dtype, DType::Float32);
  if (SymbolVarArray wider = on_wider_integers(node, dtype); !wider.empty()) return wider;
  return spell_as(node,
                  {product ? "CumProd" : "CumSum",
                   {{"exclusive", exclusive}, {"reverse", reverse}},
                   product ? 26 : 0},
                  {node.input(0), as_scalar(Cast::make(node.input(1), DType::Int64))});
}

// ONNX takes the statistics in float32 at most, and has RMS normalization only from opset 23.
SymbolVarArray layer_norm(const OperatorNode& node) {
  const auto [epsilon, centred] = param_of<opr::LayerNorm>(node);
  const SymbolVar x = node.input(0);
  if (!centred || x.dtype() == DType::Float64) return {};
  SymbolVar scale = optional_input(node, 1);
  if (!scale) scale = x.make_scalar(1).broadcast(size_of_axis(x, -1));
  return spell_as(node, {"LayerNormalization", {{"epsilon", double{epsilon}}}},
                  {x, scale, optional_input(node, 2)});
}

SymbolVarArray batch_norm(const OperatorNode& node) {
  const auto [format, epsilon] = param_of<opr::BatchNorm>(node);
  SymbolVarArray inputs = node.inputs();
  inputs[0] = channels_first(inputs[0], format);
  const SymbolVar y =
      spell({"BatchNormalization", {{"epsilon", double{epsilon}}}}, inputs, {inputs[0].type()})[0];
  return {in_format(y, format)};
}

// ONNX's own training mode gives neither the batch's statistics nor an unbiased variance.
SymbolVarArray batch_norm_training(const OperatorNode& node) {
  const auto& param = param_of<opr::BatchNormTraining>(node);
  const SymbolVarArray& in = node.inputs();
  const SymbolVar x = in[0];
  if (x.dtype() == DType::Float16) return computed_in(node, x.dtype(), DType::Float32);
  std::vector<int64_t> axes = axis_range(0, rank_of(x));
  std::erase(axes, dnn::channel_axis(param.format, rank_of(x)));
  const SymbolVar mean = opr::reduce_mean(x, axes);
  const SymbolVar centred = x - opr::along_channels(mean, x, param.format);
  const SymbolVar variance = opr::reduce_mean(centred * centred, axes);
  const SymbolVar samples = opr::nr_elements(x, x.dtype()) / opr::nr_elements(mean, x.dtype());
  const SymbolVar estimate =
      param.unbiased ? variance * (samples / opr::max(samples - 1, 1)) : variance;
  const auto blend = [&](SymbolVar running, SymbolVar batch) {
    return running * param.momentum + batch * (1.0 - param.momentum);
  };
  return {opr::BatchNorm::make(x, in[1], in[2], mean, variance, {param.format, param.epsilon}),
          blend(in[3], mean), blend(in[4], estimate), mean, variance};
}

SymbolVarArray top_k(const OperatorNode& node) {
  const auto [axis, largest] = param_of<opr::TopK>(node);
  if (SymbolVarArray wider = on_wider_integers(node, node.input(0).dtype()); !wider.empty()) {
    return wider;
  }
  return spell_as(node, {"TopK", {{"axis", axis}, {"largest", largest}}},
                  {node.input(0), as_list(node.input(1))});
}

SymbolVarArray non_zero(const OperatorNode& node) {
  const SymbolVar mask = Cast::make(node.input(0), DType::Bool);
  return spell_as(node, {"NonZero"}, {mask.type().shape == Shape{} ? mask.flatten() : mask});
}

SymbolVarArray unique(const OperatorNode& node) {
  const SymbolVar x = node.input(0);
  if (!is_floating(x.dtype()) && size_of(x.dtype()) < 8)
    return computed_in(node, x.dtype(), DType::Int64);
  const SymbolVarArray all =
      spell({"Unique", {{"axis", int64_t{0}}, {"sorted", param_of<opr::Unique>(node).sorted}}}, {x},
            {{x.dtype(), Shape::unknown()},
             node.output(0).type(),
             node.output(1).type(),
             node.output(2).type()});
  return {all.begin() + 1, all.end()};
}

SymbolVarArray suppress(const OperatorNode& node) {
  const auto real = [&](size_t i) { return Cast::make(node.input(i), DType::Float32); };
  return spell_as(node, {"NonMaxSuppression"},
                  {real(0), real(1), as_list(node.input(2)), real(3).flatten(), real(4).flatten()});
}

}  // namespace

void add_reductions(RuleTable& table) {
  table.add<Reduce>(reduce);
  table.add<opr::ArgReduce>(arg_reduce);
  table.add<opr::Cumulate>(cumulate);
  table.add<opr::Softmax>([](const OperatorNode& node) {
    return spell_as(node, {node.op().title(), {{"axis", param_of<opr::Softmax>(node).axis}}},
                    node.inputs());
  });
  table.add<opr::LayerNorm>(layer_norm);
  table.add<opr::BatchNorm>(batch_norm);
  table.add<opr::BatchNormTraining>(batch_norm_training);
  table.add<opr::TopK>(top_k);
  table.add<opr::NonZero>(non_zero);
  table.add<opr::Unique>(unique);
  table.add<opr::NonMaxSuppression>(suppress);
}

}  // namespace graft::serialization::exporting
