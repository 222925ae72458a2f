// Convolution and pooling.

#include <algorithm>
#include <cmath>

#include "graft/dnn/window.h"
#include "graft/opr/adjoints.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/channels.h"
#include "graft/opr/convolution.h"
#include "graft/opr/gather.h"
#include "graft/opr/integer_products.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/opr/pooling.h"
#include "graft/opr/slice.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/onnx/exporting/images.h"
#include "graft/serialization/onnx/exporting/rules.h"

namespace graft::serialization::exporting {
namespace {

using dnn::Format;
using dnn::Padding;
using dnn::WindowAxis;
using opr::Pooling;
using Window = std::vector<WindowAxis>;

bool pads_to_same(Padding padding) {
  return padding == Padding::SAME || padding == Padding::SAME_LOWER;
}

Attributes steps_of(const Window& window) {
  Attributes attributes = {{"strides", each(window, &WindowAxis::stride)}};
  const std::vector<int64_t> dilations = each(window, &WindowAxis::dilation);
  if (std::ranges::max(dilations) > 1) attributes.push_back({"dilations", dilations});
  return attributes;
}

Attribute explicit_pads(const Window& window) {
  std::vector<int64_t> pads = each(window, &WindowAxis::pad_begin);
  for (const WindowAxis& axis : window) pads.push_back(axis.pad_end);
  return {"pads", pads};
}

// Runtimes take explicit pads in more cases than "auto_pad", so those are used where they are the
// same for every size that `image`, which is NCHW, may have.
Attribute padding_of(Window window, Padding padding, const Shape& image, bool is_kernel_known) {
  for (size_t i = 0; i < window.size(); ++i) {
    const Dim size = image.has_rank() ? image[2 + i] : Dim();
    if (pads_to_same(padding) && (!is_kernel_known || (!size.is_known() && window[i].stride > 1))) {
      return {"auto_pad", std::string(padding == Padding::SAME ? "SAME_UPPER" : "SAME_LOWER")};
    }
    window[i] = window[i].resolved(padding, size.is_known() ? size.value() : 1);
  }
  return explicit_pads(window);
}

bool has_known_kernel(SymbolVar filter) {
  return std::ranges::all_of(std::span(filter.type().shape.dims()).subspan(2), &Dim::is_known);
}

// Those of Conv and ConvTranspose, but for the padding.
Attributes convolution_attributes(const dnn::Convolution::Param& param, SymbolVar filter) {
  const Window window = window_of(param, filter);
  Attributes attributes = steps_of(window);
  attributes.push_back({"group", param.groups});
  if (has_known_kernel(filter)) {
    attributes.push_back({"kernel_shape", each(window, &WindowAxis::kernel)});
  }
  return attributes;
}

// `more` are the inputs after the filter.
SymbolVar convolution(const OperatorNode& node, const dnn::Convolution::Param& param,
                      const char* type_name, SymbolVarArray more) {
  SymbolVar x = channels_first(node.input(0), param.format);
  const SymbolVar filter = outputs_first(node.input(1), param.filter_format);
  const Window window = window_of(param, filter);
  Attributes attributes = convolution_attributes(param, filter);
  const Attribute padding =
      padding_of(window, param.padding, x.type().shape, has_known_kernel(filter));
  // ONNX Runtime refuses "auto_pad" with dilations.
  if (padding.name == "auto_pad" && find_attribute(attributes, "dilations") != nullptr &&
      is_floating(x.dtype())) {
    const auto [before, after] =
        pads_of(window, param.padding, sizes_of(filter, 2), sizes_of(x, 2));
    x = opr::Pad::make(x, size_list(x.graph(), {before, after}), {},
                       opr::integers(x.graph(), axis_range(2, rank_of(filter))));
  } else {
    attributes.push_back(padding);
  }
  const TensorType& type = channels_first(node.output(), param.format).type();
  more.insert(more.begin(), {x, filter});
  return in_format(spell({type_name, attributes}, more, {type})[0], param.format);
}

SymbolVar convolution(const OperatorNode& node, SymbolVar bias) {
  return convolution(node, param_of<opr::Convolution>(node), "Conv", {bias});
}

SymbolVarArray integer_convolution(const OperatorNode& node) {
  SymbolVar zeros = node.input(3);
  // ONNX Runtime takes only one, and those of the channels are usually all alike.
  if (const HostTensorND* listed = zeros.constant(); listed != nullptr && listed->size() > 1) {
    const auto [low, high] = std::ranges::minmax(listed->to_vector<double>());
    if (low == high) zeros = zeros.make_scalar(low);
  }
  return {
      convolution(node, param_of<opr::IntegerConvolution>(node), "ConvInteger",
                  {as_scalar(node.input(2)),
                   zeros.type().shape.nr_elements() == 1 ? as_scalar(zeros) : zeros.flatten()})};
}

// A result that is not the smallest one is cut out of the uncropped one, and extended with zeros.
SymbolVar transposed_convolution(const OperatorNode& node, SymbolVar bias) {
  const auto& param = param_of<opr::ConvolutionBackwardData>(node);
  const SymbolVar filter = outputs_first(node.input(0), param.filter_format);
  const SymbolVar y = channels_first(node.input(1), param.format);
  const SymbolVar like = optional_input(node, 2);
  const Window window = window_of(param, filter);
  Attributes attributes = convolution_attributes(param, filter);
  if (!like && !pads_to_same(param.padding)) {
    attributes.push_back(padding_of(window, param.padding, Shape::unknown(), true));
    const TensorType& type = channels_first(node.output(), param.format).type();
    return in_format(spell({"ConvTranspose", attributes}, {y, filter, bias}, {type})[0],
                     param.format);
  }
  const int rank = rank_of(filter);
  const SymbolVar full =
      spell({"ConvTranspose", attributes}, {y, filter}, {{y.dtype(), Shape::of_rank(rank)}})[0];
  const SymbolVar sizes =
      like ? opr::spatial_sizes(like, param.format)
           : sizes_of(y, 2) * opr::integers(y.graph(), each(window, &WindowAxis::stride));
  const SymbolVar before = pads_of(window, param.padding, sizes_of(filter, 2), sizes).first;
  SymbolVar x =
      opr::Pad::make(full, size_list(y.graph(), {0 - before, sizes + before - sizes_of(full, 2)}),
                     {}, opr::integers(y.graph(), axis_range(2, rank)));
  if (bias) x = x + opr::along_channels(bias, x, Format::NCHW);
  return in_format(x, param.format);
}

Window windows_of(const Pooling::Param& param) {
  Window window;
  for (int i = 0; i < std::ssize(param.window); ++i) window.push_back(param.axis(i));
  return window;
}

// `x` is NCHW.
Spelling pooling_spelling(const Pooling::Param& param, SymbolVar x) {
  const Window window = windows_of(param);
  const bool is_max = param.mode == Pooling::Mode::Max;
  Spelling spelling{is_max ? "MaxPool" : "AveragePool", steps_of(window)};
  if (!is_max && find_attribute(spelling.attributes, "dilations") != nullptr) spelling.since = 19;
  spelling.attributes.push_back({"kernel_shape", param.window});
  spelling.attributes.push_back(padding_of(window, param.padding, x.type().shape, true));
  if (param.mode == Pooling::Mode::Average)
    spelling.attributes.push_back({"count_include_pad", true});
  if (param.ceil_mode && param.padding == Padding::EXPLICIT) {
    spelling.attributes.push_back({"ceil_mode", true});
    // Earlier opsets keep a window that starts past the input.
    for (const WindowAxis& axis : window) {
      if (axis.pad_end + axis.stride > axis.extent()) spelling.since = 22;
    }
  }
  return spelling;
}

// ONNX Runtime refuses those.
bool has_pads_past_the_window(const Pooling::Param& param) {
  return param.padding == Padding::EXPLICIT &&
         std::ranges::any_of(windows_of(param), [](const WindowAxis& axis) {
           return std::max(axis.pad_begin, axis.pad_end) >= axis.kernel;
         });
}

SymbolVar padded_and_pooled(const Pooling::Param& param, SymbolVar x) {
  Pooling::Param bare = param;
  bare.pads = {};
  if (param.mode == Pooling::Mode::AverageExcludePadding) {
    Pooling::Param with_zeros = param;
    with_zeros.mode = Pooling::Mode::Average;
    const SymbolVar share = padded_and_pooled(with_zeros, opr::broadcast_like(x.make_scalar(1), x));
    return padded_and_pooled(with_zeros, x) / opr::where(share > 0, share, x.make_scalar(1));
  }
  ComputingGraph& graph = x.graph();
  const Window window = windows_of(param);
  const int first = dnn::spatial_axis(param.format, 0);
  const SymbolVar axes = opr::integers(graph, axis_range(first, first + std::ssize(window)));
  const auto list = [&](int64_t WindowAxis::* field) {
    return opr::integers(graph, each(window, field));
  };
  const SymbolVar before = list(&WindowAxis::pad_begin);
  const double fill = param.mode == Pooling::Mode::Max ? -INFINITY : 0;
  const SymbolVar y = Pooling::make(
      opr::Pad::make(x, size_list(graph, {before, list(&WindowAxis::pad_end)}),
                     opr::ImmutableTensor::adopt(graph, HostTensorND::full({}, fill, x.dtype())),
                     axes),
      bare);
  if (!param.ceil_mode) return y;
  // A last window that starts past the input is dropped, unless it is the only one.
  const SymbolVar strides = list(&WindowAxis::stride);
  const SymbolVar sizes = opr::spatial_sizes(x, param.format) + before;
  const SymbolVar extents = (list(&WindowAxis::kernel) - 1) * list(&WindowAxis::dilation) + 1;
  const SymbolVar last =
      opr::max(sizes + list(&WindowAxis::pad_end) - extents + strides - 1, 0) / strides;
  return opr::Slice::make(y, before * 0,
                          opr::where(last * strides < sizes, last + 1, opr::max(last, 1)), axes);
}

SymbolVarArray pooling(const OperatorNode& node) {
  const Pooling::Param& param = param_of<Pooling>(node);
  if (has_pads_past_the_window(param)) return {padded_and_pooled(param, node.input(0))};
  const SymbolVar x = channels_first(node.input(0), param.format);
  const TensorType& type = channels_first(node.output(), param.format).type();
  return {in_format(spell(pooling_spelling(param, x), {x}, {type})[0], param.format)};
}

SymbolVarArray max_pooling_gather(const OperatorNode& node) {
  const Pooling::Param& param = param_of<opr::MaxPoolingGather>(node);
  const SymbolVar x = channels_first(node.input(1), param.format);
  const Shape& shape = channels_first(node.output(), param.format).type().shape;
  const SymbolVar places =
      spell(pooling_spelling(param, x), {x}, {{x.dtype(), shape}, {DType::Int64, shape}})[1];
  const SymbolVar values = channels_first(node.input(0), param.format).flatten();
  return {in_format(opr::Gather::make(values, places), param.format)};
}

}  // namespace

SymbolVar convolution_with_bias(const OperatorNode& node, SymbolVar bias) {
  return node.same_type<opr::Convolution>() ? convolution(node, bias)
                                            : transposed_convolution(node, bias);
}

void add_windows(RuleTable& table) {
  const Rule without_bias = [](const OperatorNode& node) {
    return SymbolVarArray{convolution_with_bias(node, {})};
  };
  table.add<opr::Convolution>(without_bias);
  table.add<opr::ConvolutionBackwardData>(without_bias);
  table.add<opr::IntegerConvolution>(integer_convolution);
  table.add<Pooling>(pooling);
  table.add<opr::MaxPoolingGather>(max_pooling_gather);
}

}  // namespace graft::serialization::exporting
