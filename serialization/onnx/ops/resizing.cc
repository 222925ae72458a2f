// Resize, and the Upsample that came before it.
#include <algorithm>

#include "graft/opr/arithmetic.h"
#include "graft/opr/resize.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"

namespace graft::serialization::onnx {
namespace {

using opr::Resize;
using Aspect = dnn::ResizeAspect;
using Coordinates = dnn::ResizeCoordinates;
using Rounding = dnn::ResizeRounding;

// Until opset 11 there was one way to place the samples.
Resize::Param early_param(OnnxNode& node) {
  return {.mode = node.choice<Resize::Mode>("mode", {{"nearest", Resize::Mode::Nearest},
                                                     {"linear", Resize::Mode::Linear},
                                                     {"bilinear", Resize::Mode::Linear}}),
          .coordinates = Coordinates::Asymmetric,
          .rounding = Rounding::Floor};
}

SymbolVar upsample(OnnxNode& node) {
  const Resize::Param param = early_param(node);
  const SymbolVar x = node.input(0);
  if (node.has("scales")) return Resize::by_scales(x, node.reals("scales"), param);
  if (node.opset() >= 7) return Resize::make(x, node.input(1), param);
  return Resize::by_scales(x, {1, 1, node.real("height_scale"), node.real("width_scale")}, param);
}

// By opset 10's test data, the nearest element is found by rounding up on the axes that shrink.
SymbolVar early_resize(OnnxNode& node) {
  Resize::Param param = early_param(node);
  const SymbolVar scales = node.input(1);
  const std::optional<HostTensorND> known = known_value(scales);
  const auto shrinks = [](double scale) { return scale < 1; };
  if (param.mode != Resize::Mode::Nearest ||
      (known && std::ranges::none_of(known->to_vector<double>(), shrinks))) {
    return Resize::make(node.input(0), scales, param);
  }
  Resize::Param shrinking = param;
  shrinking.rounding = Rounding::Ceil;
  const SymbolVar shrunk = Resize::make(node.input(0), opr::min(scales, 1), shrinking);
  return Resize::make(shrunk, opr::max(scales, 1), param);
}

Resize::Param resize_param(OnnxNode& node) {
  Resize::Param param;
  param.mode = node.choice<Resize::Mode>("mode", {{"nearest", Resize::Mode::Nearest},
                                                  {"linear", Resize::Mode::Linear},
                                                  {"cubic", Resize::Mode::Cubic}});
  param.coordinates = node.choice<Coordinates>(
      "coordinate_transformation_mode", {{"half_pixel", Coordinates::HalfPixel},
                                         {"half_pixel_symmetric", Coordinates::HalfPixelSymmetric},
                                         {"pytorch_half_pixel", Coordinates::PytorchHalfPixel},
                                         {"align_corners", Coordinates::AlignCorners},
                                         {"asymmetric", Coordinates::Asymmetric},
                                         {"tf_half_pixel_for_nn", Coordinates::TfHalfPixelForNn},
                                         {"tf_crop_and_resize", Coordinates::TfCropAndResize}});
  param.rounding =
      node.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::RoundPreferFloor},
                                             {"round_prefer_ceil", Rounding::RoundPreferCeil},
                                             {"floor", Rounding::Floor},
                                             {"ceil", Rounding::Ceil}});
  param.aspect =
      node.choice<Aspect>("keep_aspect_ratio_policy", {{"stretch", Aspect::Stretch},
                                                       {"not_larger", Aspect::NotLarger},
                                                       {"not_smaller", Aspect::NotSmaller}});
  param.cubic_coefficient = node.real("cubic_coeff_a", -0.75F);
  param.exclude_outside = node.flag("exclude_outside");
  param.antialias = node.flag("antialias");
  param.axes = node.integers("axes");
  param.extrapolation_value = node.real("extrapolation_value", 0);
  return param;
}

SymbolVar resize(OnnxNode& node) {
  if (node.opset() < 11) return early_resize(node);
  Resize::Param param = resize_param(node);
  const SymbolVar region = node.optional_input(1);
  const SymbolVar scales = node.optional_input(2);
  const SymbolVar sizes = node.optional_input(3);
  GRAFT_CHECK(!is_absent(scales) || !is_absent(sizes), "expected scales or sizes, got neither");
  GRAFT_CHECK(is_absent(sizes) || is_absent(scales) || !scales.type().shape.is_known(),
              "expected scales or sizes, got both");
  const SymbolVar target = is_absent(sizes) ? scales : sizes;
  GRAFT_CHECK(is_integer(target.dtype()) != is_absent(sizes),
              "expected scales that are floats or sizes that are integers, got ", target.type());
  if (param.coordinates == Coordinates::TfCropAndResize && !is_absent(region)) {
    return Resize::in_region(node.input(0), target, region, param);
  }
  return Resize::make(node.input(0), target, param);
}

}  // namespace

void add_resizing(ConverterTable& table) {
  table.add("Resize", resize);
  table.add("Upsample", upsample);
}

}  // namespace graft::serialization::onnx
