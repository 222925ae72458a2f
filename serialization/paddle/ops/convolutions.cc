// Convolutions and their transposes. A filter is OIHW in either layout.
#include <algorithm>

#include "graft/opr/arithmetic.h"
#include "graft/opr/convolution.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/families.h"
#include "graft/serialization/paddle/ops/window.h"

namespace graft::serialization::paddle {
namespace {

using dnn::Padding;
using opr::ConvolutionBackwardData;

opr::Convolution::Param param_of(Node& node, const Window& window) {
  return {.format = window.format,
          .strides = window.strides,
          .dilations = window.dilations,
          .padding = window.padding,
          .pads = window.padding == Padding::EXPLICIT ? window.pads : std::vector<int64_t>(),
          .groups = node.integer("groups", 1)};
}

SymbolVar convolution(Node& node) {
  const Window window(node, spatial_rank(node));
  expect_rank(node.input("Filter"), window.rank + 2, "the filter");
  return opr::Convolution::make(node.input("Input"), node.input("Filter"), param_of(node, window));
}

// The transposed convolution with these spatial sizes, which may each exceed the usual one by less
// than a stride.
SymbolVar with_sizes(SymbolVar x, SymbolVar filter, const opr::Convolution::Param& param,
                     SymbolVar sizes) {
  const SymbolVar usual = ConvolutionBackwardData::make(filter, x, {}, param);
  const SymbolVar shape =
      param.format == dnn::Format::NCHW
          ? size_list(x.graph(), {sizes_of(usual, 0, 2), sizes})
          : size_list(x.graph(), {size_of_axis(usual, 0), sizes, size_of_axis(usual, -1)});
  return ConvolutionBackwardData::make(filter, x, x.make_scalar(0).broadcast(shape), param);
}

// SAME cuts from the result what it would add to the input of a convolution.
SymbolVar transposed_convolution(Node& node) {
  Window window(node, spatial_rank(node));
  std::vector<int64_t> extra = per_axis(node, "output_padding", window.rank, 0);
  const SymbolVar wanted = node.list("output_size");
  const SymbolVar x = node.input("Input");
  const SymbolVar filter = node.input("Filter");
  const Shape filter_shape = filter.type().shape.with_rank(window.rank + 2, "the filter");
  if (!filter_shape.is_known()) node.unsupported("on a filter whose size varies");
  const TensorShape sizes = filter_shape.known();
  const std::vector<int64_t> kernel(sizes.begin() + 2, sizes.end());
  window.settle(x.type().shape, kernel);
  const bool crops_later = std::exchange(window.padding, Padding::EXPLICIT) == Padding::SAME;
  if (!is_absent(wanted)) {
    if (crops_later) node.unsupported("with SAME and output_size on a size that varies");
    return with_sizes(x, filter, param_of(node, window), wanted);
  }
  for (int i = 0; i < window.rank; ++i) {
    const int64_t uncut = std::min(extra[i], window.pads[window.rank + i]);
    window.pads[window.rank + i] -= uncut;
    extra[i] -= uncut;
  }
  SymbolVar y = ConvolutionBackwardData::make(filter, x, {}, param_of(node, window));
  if (!crops_later && std::ranges::max(extra) == 0) return y;
  const SymbolVar growth = opr::integers(x.graph(), extra);
  const SymbolVar cut = crops_later ? window.same_totals(x, kernel)
                                    : opr::integers(x.graph(), std::vector<int64_t>(window.rank));
  return opr::Pad::make(y, size_list(x.graph(), {0 - cut / 2, growth - (cut - cut / 2)}), {},
                        opr::integers(x.graph(), window.spatial_axes()));
}

}  // namespace

void add_convolutions(ConverterTable& table) {
  for (const std::string type : {"conv2d", "conv3d", "depthwise_conv2d"}) {
    table.add(type, convolution, "Output");
    table.add(type + "_transpose", transposed_convolution, "Output");
  }
}

}  // namespace graft::serialization::paddle
