// Resizing, and sampling at given places.

#include <cmath>
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/io.h"
#include "graft/opr/resize.h"
#include "graft/opr/sampling.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/onnx/exporting/rules.h"
#include "graft/serialization/onnx/exporting/taps.h"

namespace graft::serialization::exporting {
namespace {

using opr::Cast;
using Options = dnn::ResizeOptions;
using Coordinates = Options::Coordinates;

template <class Enum>
std::string name_among(std::initializer_list<const char*> names, Enum value) {
  return names.begin()[static_cast<int>(value)];
}

bool all_scales(SymbolVar target, bool (*test)(double)) {
  const auto scales = is_floating(target.dtype()) ? known_value(target) : std::nullopt;
  return scales && std::ranges::all_of(scales->to_vector<double>(), test);
}

bool is_power_of_two(double scale) { return scale == std::exp2(std::ilogb(scale)); }

// One of ONNX's modes that gives the same result for this node, if there is one.
std::optional<Coordinates> onnx_coordinates(const OperatorNode& node, const Options& options) {
  const SymbolVar target = node.input(1);
  switch (options.coordinates) {
    case Coordinates::TfHalfPixelForNn:
      return std::nullopt;
    case Coordinates::AsymmetricFloat32:
      // Only the nearest element can depend on how a position is rounded.
      if (options.mode == Options::Mode::Nearest && !all_scales(target, is_power_of_two))
        return std::nullopt;
      return Coordinates::Asymmetric;
    case Coordinates::HalfPixelOrEdge:
      if (all_scales(target, [](double scale) { return scale == 1 || scale >= 2; })) {
        return Coordinates::HalfPixel;
      }
      for (const int axis : options.resized_axes(rank_of(node.output()))) {
        if (!differ(node.output().type().shape[axis], 1)) return std::nullopt;
      }
      return Coordinates::HalfPixel;
    default:
      return options.coordinates;
  }
}

// Runtimes interpolate along the last axes alone, and cubically along just two.
bool suits_runtimes(const Options& options, SymbolVar x) {
  if (options.mode == Options::Mode::Nearest || options.axes.empty() || !is_floating(x.dtype()) ||
      options.coordinates == Coordinates::TfCropAndResize || !x.type().shape.has_rank()) {
    return true;
  }
  const int rank = rank_of(x);
  const int first = std::ranges::min(options.resized_axes(rank));
  if (options.mode == Options::Mode::Cubic) return rank == 2 || (rank == 4 && first >= 2);
  return rank == 2 || rank == 3 || ((rank == 4 || rank == 5) && first >= 2);
}

Attributes resize_attributes(const Options& options, Coordinates coordinates) {
  Attributes attributes = {
      {"mode", name_among({"nearest", "linear", "cubic"}, options.mode)},
      {"coordinate_transformation_mode",
       name_among({"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "", "tf_crop_and_resize"},
                  coordinates)},
      {"nearest_mode",
       name_among({"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}, options.rounding)},
      {"cubic_coeff_a", double{options.cubic_coefficient}},
      {"extrapolation_value", double{options.extrapolation_value}}};
  if (options.mode != Options::Mode::Nearest) {
    attributes.push_back({"exclude_outside", options.exclude_outside});
    attributes.push_back({"antialias", options.antialias});
  }
  if (!options.axes.empty()) attributes.push_back({"axes", options.axes});
  return attributes;
}

SymbolVarArray resize_by_taps(const OperatorNode& node, const Options& options) {
  const SymbolVar x = node.input(0);
  const bool interpolates = options.mode != Options::Mode::Nearest;
  if (interpolates && !is_floating(x.dtype())) {
    refuse(cat("ONNX cannot interpolate integers at the coordinates ", options.coordinates));
  }
  SymbolVar y = interpolates ? widened(x) : x;
  for (const Taps& taps : resize_taps(options, x, node.input(1), {})) y = taps.apply(y);
  return {Cast::make(y, x.dtype())};
}

SymbolVarArray resize(const OperatorNode& node) {
  const Options& options = param_of<opr::Resize>(node);
  const SymbolVar x = node.input(0);
  const SymbolVar target = node.input(1);
  if (is_absent(target)) return {x};
  const std::optional<Coordinates> coordinates = onnx_coordinates(node, options);
  // ONNX's scales are float32.
  const bool has_wide_scales = target.dtype() == DType::Float64 && is_floating(x.dtype()) &&
                               coordinates != Coordinates::TfCropAndResize;
  if (!coordinates || has_wide_scales || !suits_runtimes(options, x)) {
    return resize_by_taps(node, options);
  }
  Spelling spelling{"Resize", resize_attributes(options, *coordinates),
                    *coordinates == Coordinates::HalfPixelSymmetric ? 19 : 0};
  SymbolVar region;
  if (*coordinates == Coordinates::TfCropAndResize) {
    std::vector<float> bounds = options.region;
    if (node.inputs().size() == 2 && bounds.empty()) {
      bounds.resize(options.resized_axes(rank_of(x)).size(), 0);
      bounds.resize(2 * bounds.size(), 1);
    }
    region = node.inputs().size() > 2 ? Cast::make(node.input(2), DType::Float32)
                                      : opr::ImmutableTensor::adopt(
                                            x.graph(), HostTensorND::of({bounds.size()}, bounds));
  }
  if (is_floating(target.dtype())) {
    return spell_as(node, spelling, {x, region, Cast::make(target, DType::Float32)});
  }
  spelling.attributes.push_back(
      {"keep_aspect_ratio_policy",
       name_among({"stretch", "not_larger", "not_smaller"}, options.aspect)});
  return spell_as(node, spelling, {x, region, {}, as_list(target)});
}

SymbolVarArray grid_sample(const OperatorNode& node) {
  const auto [interpolation, padding, align_corners] = param_of<opr::GridSample>(node);
  return spell_as(node,
                  {"GridSample",
                   {{"mode", name_among({"linear", "nearest", "cubic"}, interpolation)},
                    {"padding_mode", name_among({"zeros", "border", "reflection"}, padding)},
                    {"align_corners", align_corners}},
                   20},
                  node.inputs());
}

SymbolVarArray region_pooling(const OperatorNode& node) {
  const auto& param = param_of<opr::RegionPooling>(node);
  const Attribute scale{"spatial_scale", double{param.scale}};
  if (param.mode == dnn::RegionMode::LargestPixel) {
    const SymbolVar images = Cast::make(node.input(2), node.input(1).dtype());
    return spell_as(
        node, {"MaxRoiPool", {scale, {"pooled_shape", std::vector{param.height, param.width}}}},
        {node.input(0), opr::Concat::make({with_trailing_axes(images, 1), node.input(1)}, 1)});
  }
  return spell_as(node,
                  {"RoiAlign",
                   {scale,
                    {"mode", name_among({"avg", "max"}, param.mode)},
                    {"output_height", param.height},
                    {"output_width", param.width},
                    {"sampling_ratio", param.samples},
                    {"coordinate_transformation_mode",
                     std::string(param.half_pixel ? "half_pixel" : "output_half_pixel")}}},
                  node.inputs());
}

}  // namespace

void add_resampling(RuleTable& table) {
  table.add<opr::Resize>(resize);
  table.add<opr::GridSample>(grid_sample);
  table.add<opr::RegionPooling>(region_pooling);
}

}  // namespace graft::serialization::exporting
