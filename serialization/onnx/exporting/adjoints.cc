// The operators that gradients are made of.

#include "graft/opr/adjoints.h"
#include "graft/dnn/window.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/channels.h"
#include "graft/opr/convolution.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/resize.h"
#include "graft/opr/scatter.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/onnx/exporting/images.h"
#include "graft/serialization/onnx/exporting/rules.h"
#include "graft/serialization/onnx/exporting/taps.h"

namespace graft::serialization::exporting {
namespace {

using dnn::WindowAxis;
using opr::Cast;
using opr::ScatterElements;

SymbolVar count_of(SymbolVar x) { return opr::nr_elements(x, DType::Int64).flatten(); }

// The adjoint of `move`, which picks elements of a tensor like `like`, or else zeros. Moving the
// elements' numbers tells where each went.
SymbolVar moved_back(SymbolVar grad, SymbolVar like,
                     const std::function<SymbolVar(SymbolVar)>& move) {
  const SymbolVar numbers = opr::reshape_like(opr::arange(count_of(like)) + 1, like);
  const SymbolVar sums =
      ScatterElements::make(grad.make_scalar(0).broadcast(count_of(like) + 1),
                            move(numbers).flatten(), grad.flatten(), {0, dnn::ScatterMode::Add});
  return opr::reshape_like(opr::Slice::make(sums, {{.start = 1}}), like);
}

SymbolVarArray sum_like(const OperatorNode& node) {
  const SymbolVar x = node.input(0);
  const SymbolVar like = node.input(1);
  if (!x.type().shape.has_rank() || !like.type().shape.has_rank()) {
    return {
        moved_back(x, like, [&](SymbolVar numbers) { return opr::broadcast_like(numbers, x); })};
  }
  const int extra = rank_of(x) - rank_of(like);
  SymbolVar sum = extra > 0 ? opr::reduce_sum(x, axis_range(0, extra)) : x;
  std::vector<int64_t> axes;
  for (int axis = 0; axis < rank_of(like); ++axis) {
    const Dim& size = like.type().shape[axis];
    if (size == x.type().shape[extra + axis] || differ(size, 1)) continue;
    if (size.is_known()) {
      axes.push_back(axis);
      continue;
    }
    // Whether this axis is summed shows only in a run: it is split into one that is, and the rest.
    const SymbolVar kept = size_of_axis(like, axis);
    const SymbolVar summed =
        opr::where(opr::equal(kept, 1), size_of_axis(sum, axis), kept.make_scalar(1));
    sum = opr::reduce_sum(
        reshape_to(sum, {sizes_of(sum, 0, axis), summed, kept, sizes_of(sum, axis + 1)}), {axis});
  }
  return {axes.empty() ? sum : opr::reduce_sum(sum, axes, true)};
}

SymbolVarArray gather_backward(const OperatorNode& node) {
  const SymbolVar like = node.input(2);
  const int64_t given = param_of<opr::GatherBackward>(node).axis;
  if (!like.type().shape.has_rank()) {
    return {moved_back(node.input(0), like, [&](SymbolVar numbers) {
      return opr::Gather::make(numbers, node.input(1), given);
    })};
  }
  const int axis = normalize_axis(given, rank_of(like));
  const SymbolVar indices = node.input(1).flatten();
  const SymbolVar updates = reshape_to(
      node.input(0), {sizes_of(like, 0, axis), count_of(indices), sizes_of(like, axis + 1)});
  return {ScatterElements::make(opr::broadcast_like(updates.make_scalar(0), like),
                                with_trailing_axes(indices, rank_of(like) - 1 - axis), updates,
                                {axis, dnn::ScatterMode::Add})};
}

SymbolVarArray slice_backward(const OperatorNode& node) {
  return {moved_back(node.input(0), node.input(1), [&](SymbolVar x) {
    return opr::Slice::make(x, node.input(2), node.input(3), optional_input(node, 4),
                            optional_input(node, 5));
  })};
}

SymbolVarArray pad_backward(const OperatorNode& node) {
  return {moved_back(node.input(0), node.input(1), [&](SymbolVar x) {
    return opr::Pad::make(x, node.input(2), {}, optional_input(node, 3),
                          param_of<opr::PadBackward>(node));
  })};
}

SymbolVarArray pooling_backward(const OperatorNode& node) {
  const auto& param = param_of<opr::PoolingBackward>(node);
  const SymbolVar x = node.input(1);
  SymbolVar grad = node.input(0);
  if (param.mode == dnn::PoolingMode::Max) {
    return {moved_back(grad, x, [&](SymbolVar numbers) {
      return opr::MaxPoolingGather::make(numbers, x, param);
    })};
  }
  for (int i = 0; i < std::ssize(param.window); ++i) {
    const WindowAxis window = param.axis(i);
    const int axis = dnn::spatial_axis(param.format, i);
    const SymbolVar size = size_of_axis(x, axis);
    const SymbolVar kernel = opr::integers(x.graph(), {window.kernel});
    const auto [before, after] = pads_of({window}, param.padding, kernel, size);
    const SymbolVar places =
        with_trailing_axes(opr::arange(size_of_axis(grad, axis)) * window.stride - before, 1) +
        opr::arange(kernel) * window.dilation;
    const SymbolVar indices = opr::min(opr::max(places, 0), size - 1);
    const SymbolVar inside = Cast::make(opr::equal(places, indices), grad.dtype());
    const SymbolVar counted = param.mode == dnn::PoolingMode::Average
                                  ? Cast::make(places < size + after, grad.dtype())
                                  : inside;
    const SymbolVar weights = inside / opr::max(opr::reduce_sum(counted, {1}, true), 1);
    grad = Taps{axis, indices, weights}.spread(grad, size);
  }
  return {grad};
}

SymbolVarArray resize_backward(const OperatorNode& node) {
  const SymbolVar like = node.input(1);
  SymbolVar grad = node.input(0);
  for (const Taps& taps : resize_taps(param_of<opr::ResizeBackward>(node), like, node.input(2),
                                      optional_input(node, 3))) {
    grad = taps.spread(grad, size_of_axis(like, taps.axis));
  }
  return {grad};
}

SymbolVar first_axes_swapped(SymbolVar x) {
  std::vector<int64_t> order = axis_range(0, rank_of(x));
  std::swap(order[0], order[1]);
  return opr::Transpose::make(x, order);
}

// A convolution of x with the gradient, in which the batch takes the channels' part, and the
// strides that of the dilations.
SymbolVarArray filter_gradient(const OperatorNode& node) {
  const auto& param = param_of<opr::ConvolutionBackwardFilter>(node);
  const SymbolVar x = channels_first(node.input(0), param.format);
  const SymbolVar like = outputs_first(node.input(2), param.filter_format);
  const std::vector<WindowAxis> window = window_of(param, like);
  ComputingGraph& graph = x.graph();
  const SymbolVar axes = opr::integers(graph, axis_range(2, rank_of(like)));
  const auto [before, after] = pads_of(window, param.padding, sizes_of(like, 2), sizes_of(x, 2));
  const SymbolVar padded = opr::Pad::make(x, size_list(graph, {before, after}), {}, axes);
  const SymbolVar space = sizes_of(padded, 2);
  std::vector<int64_t> order = axis_range(0, rank_of(like) + 1);
  std::swap(order[0], order[2]);
  const SymbolVar grouped = opr::Transpose::make(
      reshape_to(padded, {size_of_axis(x, 0), param.groups, size_of_axis(like, 1), space}), order);
  const SymbolVar sums = opr::Convolution::make(
      reshape_to(grouped, {size_of_axis(like, 1), size_of_axis(x, 0) * param.groups, space}),
      first_axes_swapped(channels_first(node.input(1), param.format)),
      {.strides = each(window, &WindowAxis::dilation),
       .dilations = each(window, &WindowAxis::stride),
       .groups = param.groups});
  const SymbolVar kernel = sizes_of(like, 2);
  return {in_format(opr::Slice::make(first_axes_swapped(sums), kernel * 0, kernel, axes),
                    param.filter_format)};
}

}  // namespace

void add_adjoints(RuleTable& table) {
  table.add<opr::SumLike>(sum_like);
  table.add<opr::GatherBackward>(gather_backward);
  table.add<opr::SliceBackward>(slice_backward);
  table.add<opr::PadBackward>(pad_backward);
  table.add<opr::PoolingBackward>(pooling_backward);
  table.add<opr::ResizeBackward>(resize_backward);
  table.add<opr::ConvolutionBackwardFilter>(filter_gradient);
}

}  // namespace graft::serialization::exporting
