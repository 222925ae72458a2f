// Interpolation, padding, and the shuffles of pixels and channels.
#include <algorithm>
#include <cmath>

#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/channels.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/resize.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/families.h"

namespace graft::serialization::paddle {
namespace {

using opr::Cast;
using opr::Resize;
using opr::Transpose;
using Coordinates = dnn::ResizeCoordinates;
using Rounding = dnn::ResizeRounding;

Resize::Param resize_param(Node& node, Resize::Mode mode) {
  Resize::Param param{
      .mode = mode, .coordinates = Coordinates::PytorchHalfPixel, .rounding = Rounding::Floor};
  if (node.flag("align_corners", true)) {
    param.coordinates = Coordinates::AlignCorners;
    param.rounding = Rounding::RoundPreferCeil;
  } else if (mode == Resize::Mode::Nearest) {
    param.coordinates = Coordinates::AsymmetricFloat32;
  } else if (mode == Resize::Mode::Cubic) {
    param.coordinates = Coordinates::HalfPixelOrEdge;
  } else if (node.integer("align_mode", 1) != 0) {
    param.coordinates = Coordinates::Asymmetric;
  }
  return param;
}

// Null if the sizes are not given by scales.
SymbolVar scales_of(Node& node, int64_t count) {
  const SymbolVar scales = node.list(node.has("Scale") ? "Scale" : "scale", DType::Float32);
  const auto known = known_value(scales);
  if (known && (known->empty() || known->ptr<float>()[0] <= 0)) return {};
  if (!known) return scales.broadcast(TensorShape{count});
  std::vector<float> each = known->to_vector<float>();
  if (each.size() == 1) each.resize(count, each[0]);
  return opr::ImmutableTensor::adopt(node.graph(), HostTensorND::of({each.size()}, each));
}

SymbolVar resize_by_scales(Node& node, SymbolVar x, SymbolVar scales, const Resize::Param& param) {
  const SymbolVar sizes = opr::spatial_sizes(x, node.format());
  const SymbolVar scaled = Cast::make(Cast::make(sizes, DType::Float32) * scales, DType::Int64);
  // These place their samples by the sizes, whatever scale those came from.
  const bool uses_sizes =
      param.coordinates == Coordinates::AlignCorners || !node.type().ends_with("_v2");
  const auto known = known_value(scales);
  const auto all = [&](auto test) {
    return known && std::ranges::all_of(known->to_vector<float>(), test);
  };
  if (all([](float scale) { return scale == std::floor(scale); }))
    return Resize::make(x, scales, param);
  if (uses_sizes) return Resize::make(x, scaled, param);
  if (known && !all([](float scale) { return scale >= 1 && scale < 2; }))
    return Resize::make(x, scales, param);
  // An image that keeps its size is copied.
  return Resize::make(
      x, opr::where(opr::reduce_min(opr::equal(scaled, sizes)), scales.make_scalar(1), scales),
      param);
}

SymbolVar interpolate(Node& node, Resize::Mode mode) {
  Resize::Param param = resize_param(node, mode);
  const int first = dnn::spatial_axis(node.format(), 0);
  const SymbolVar x = node.input();
  const int count = node.rank(x) - 2;
  GRAFT_CHECK(count >= 1 && count <= 3, "expected an input of rank 3 to 5, got ", x.type());
  param.axes = axis_range(first, first + count);
  const SymbolVar scales = scales_of(node, count);
  const SymbolVar sizes = node.list("OutSize");
  if (node.has("SizeTensor")) return Resize::make(x, node.list("SizeTensor"), param);
  if (node.has("OutSize")) return Resize::make(x, sizes, param);
  if (scales) return resize_by_scales(node, x, scales, param);
  const std::vector<int64_t> all = {node.integer("out_d", -1), node.integer("out_h", -1),
                                    node.integer("out_w", -1)};
  return Resize::to_sizes(x, {all.end() - count, all.end()}, param);
}

// `paddings` has the start and the end of each of `axes` in turn.
SymbolVar pad_axes(Node& node, const std::vector<int64_t>& axes, std::string_view value,
                   opr::Pad::Mode mode) {
  const SymbolVar x = node.input();
  const SymbolVar pairs = node.list("paddings").reshape(TensorShape{axes.size(), 2});
  const SymbolVar pads = size_list(node.graph(), {Transpose::make(pairs, {1, 0}).flatten()});
  return opr::Pad::make(x, pads, node.number(value, x.dtype(), 0),
                        opr::integers(node.graph(), axes), {mode});
}

// Paddle pads images by way of volumes of depth 1. The image itself is padded here, so that a
// convolution can take the padding over.
SymbolVar pad3d(Node& node) {
  using Mode = opr::Pad::Mode;
  const Mode mode = node.choice<Mode>("mode", {{"constant", Mode::Constant},
                                               {"reflect", Mode::Reflect},
                                               {"replicate", Mode::Edge},
                                               {"circular", Mode::Wrap}});
  const int64_t depth = dnn::spatial_axis(node.format(), 0);
  const SymbolVar x = node.input();
  expect_rank(x, 5, "the input");
  const std::vector<int64_t> p =
      node.is_constant("paddings") ? node.integers("paddings") : std::vector<int64_t>();
  if (p.size() != 6 || p[4] != 0 || p[5] != 0 || !x.type().shape.has_rank() ||
      x.type().shape[depth] != 1) {
    return pad_axes(node, {depth + 2, depth + 1, depth}, "value", mode);
  }
  const SymbolVar padded = opr::Pad::make(
      without_axes(x, {depth}), opr::integers(node.graph(), {p[2], p[0], p[3], p[1]}),
      node.number("value", x.dtype(), 0), opr::integers(node.graph(), {depth, depth + 1}), {mode});
  return opr::Unsqueeze::make(padded, std::vector<int64_t>{depth});
}

// An image's sizes and an operator's factor, each as a list of one number.
struct Blocks {
  Blocks(Node& node, std::string_view attribute)
      : is_first(node.format() == dnn::Format::NCHW), x(node.input()) {
    const int64_t factor = node.integer(attribute);
    GRAFT_CHECK(factor >= 1 && factor <= INT32_MAX, "expected a positive ", attribute, ", got ",
                factor);
    expect_rank(x, 4, "the input");
    k = opr::integers(node.graph(), {factor});
    n = size_of_axis(x, 0);
    c = size_of_axis(x, is_first ? 1 : 3);
    h = size_of_axis(x, is_first ? 2 : 1);
    w = size_of_axis(x, is_first ? 3 : 2);
  }

  bool is_first;
  SymbolVar x, k, n, c, h, w;
};

SymbolVar pixel_shuffle(Node& node) {
  const auto [is_first, x, k, n, c, h, w] = Blocks(node, "upscale_factor");
  const SymbolVar depth = c / (k * k);
  if (is_first) {
    return reshape_to(Transpose::make(reshape_to(x, {n, depth, k, k, h, w}), {0, 1, 4, 2, 5, 3}),
                      {n, depth, h * k, w * k});
  }
  return reshape_to(Transpose::make(reshape_to(x, {n, h, w, depth, k, k}), {0, 1, 4, 2, 5, 3}),
                    {n, h * k, w * k, depth});
}

SymbolVar pixel_unshuffle(Node& node) {
  const auto [is_first, x, k, n, c, h, w] = Blocks(node, "downscale_factor");
  if (is_first) {
    return reshape_to(
        Transpose::make(reshape_to(x, {n, c, h / k, k, w / k, k}), {0, 1, 3, 5, 2, 4}),
        {n, c * k * k, h / k, w / k});
  }
  return reshape_to(Transpose::make(reshape_to(x, {n, h / k, k, w / k, k, c}), {0, 1, 3, 5, 2, 4}),
                    {n, h / k, w / k, c * k * k});
}

SymbolVar channel_shuffle(Node& node, std::string_view groups) {
  const auto [is_first, x, k, n, c, h, w] = Blocks(node, groups);
  return opr::reshape_like(
      is_first ? Transpose::make(reshape_to(x, {n, k, c / k, h, w}), {0, 2, 1, 3, 4})
               : Transpose::make(reshape_to(x, {n, h, w, k, c / k}), {0, 1, 2, 4, 3}),
      x);
}

}  // namespace

void add_resampling(ConverterTable& table) {
  using enum dnn::ResizeMode;
  constexpr std::pair<std::string_view, Resize::Mode> methods[] = {{"nearest", Nearest},
                                                                   {"linear", Linear},
                                                                   {"bilinear", Linear},
                                                                   {"trilinear", Linear},
                                                                   {"bicubic", Cubic}};
  for (const auto& [method, mode] : methods) {
    for (const char* suffix : {"_interp", "_interp_v2"}) {
      table.add(cat(method, suffix), [mode](Node& node) { return interpolate(node, mode); });
    }
  }
  table.add("pad", [](Node& node) {
    return pad_axes(node, axis_range(0, node.rank(node.input())), "pad_value",
                    opr::Pad::Mode::Constant);
  });
  table.add("pad3d", pad3d);
  table.add("pixel_shuffle", pixel_shuffle);
  table.add("pixel_unshuffle", pixel_unshuffle);
  table.add("channel_shuffle", [](Node& node) { return channel_shuffle(node, "groups"); });
  table.add("shuffle_channel", [](Node& node) { return channel_shuffle(node, "group"); });
}

}  // namespace graft::serialization::paddle
