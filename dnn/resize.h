// Resampling a tensor along any of its axes, with the meanings of ONNX's Resize.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// How a position between elements is read.
enum class ResizeMode : uint8_t { Nearest, Linear, Cubic };

constexpr std::array<std::string_view, 3> enum_names(ResizeMode /*unused*/) {
  return {"Nearest", "Linear", "Cubic"};
}

/// Where output position i lies in an input of n elements. `length` is n * scale, not rounded.
enum class ResizeCoordinates : uint8_t {
  /// (i + 0.5) / scale - 0.5
  HalfPixel,
  /// Like HalfPixel, but centred where `length` is not whole.
  HalfPixelSymmetric,
  /// Like HalfPixel, but 0 for an output of one element.
  PytorchHalfPixel,
  /// i * (n - 1) / (length - 1)
  AlignCorners,
  /// i / scale
  Asymmetric,
  /// (i + 0.5) / scale
  TfHalfPixelForNn,
  /// Like AlignCorners, between the ends of `region`.
  TfCropAndResize,
  /// i * (1 / scale), with both steps rounded to float32, as Paddle finds the nearest element.
  AsymmetricFloat32,
  /// Like HalfPixel, but -0.5 for an output of one element, as in Paddle's bicubic interpolation.
  HalfPixelOrEdge,
};

constexpr std::array<std::string_view, 9> enum_names(ResizeCoordinates /*unused*/) {
  return {"HalfPixel",       "HalfPixelSymmetric", "PytorchHalfPixel",
          "AlignCorners",    "Asymmetric",         "TfHalfPixelForNn",
          "TfCropAndResize", "AsymmetricFloat32",  "HalfPixelOrEdge"};
}

/// How Nearest turns a position into an index.
enum class ResizeRounding : uint8_t { RoundPreferFloor, RoundPreferCeil, Floor, Ceil };

constexpr std::array<std::string_view, 4> enum_names(ResizeRounding /*unused*/) {
  return {"RoundPreferFloor", "RoundPreferCeil", "Floor", "Ceil"};
}

/// Whether given sizes are met exactly, or bound a result that has one scale on all resized axes.
enum class ResizeAspect : uint8_t { Stretch, NotLarger, NotSmaller };

constexpr std::array<std::string_view, 3> enum_names(ResizeAspect /*unused*/) {
  return {"Stretch", "NotLarger", "NotSmaller"};
}

/// Everything about a resize but its size. The defaults are ONNX's.
struct ResizeOptions {
  using Mode = ResizeMode;
  using Coordinates = ResizeCoordinates;
  using Rounding = ResizeRounding;
  using Aspect = ResizeAspect;

  Mode mode = Mode::Nearest;
  Coordinates coordinates = Coordinates::HalfPixel;
  Rounding rounding = Rounding::RoundPreferFloor;
  float cubic_coefficient = -0.75F;
  /// Drops the taps outside the input and rescales the others, instead of repeating the edge.
  bool exclude_outside = false;
  /// Widens the linear or cubic filter when shrinking.
  bool antialias = false;
  /// The axes that sizes, scales and `region` speak of. Empty means all.
  std::vector<int64_t> axes;
  Aspect aspect = Aspect::Stretch;
  /// For TfCropAndResize: all the starts and then all the ends, where 0 is an axis's first element
  /// and 1 its last. Empty means everything.
  std::vector<float> region;
  /// For TfCropAndResize: the result outside the input.
  float extrapolation_value = 0;

  void fields(auto&& field) {
    field("mode", mode);
    field("coordinates", coordinates);
    field("rounding", rounding);
    field("cubic_coefficient", cubic_coefficient);
    field("exclude_outside", exclude_outside);
    field("antialias", antialias);
    field("axes", axes);
    field("aspect", aspect);
    field("region", region);
    field("extrapolation_value", extrapolation_value);
  }

  /// Internal. `axes` counted from the front. Throws if they, or `region`, do not suit `rank`.
  std::vector<int> resized_axes(int rank) const;
};

/// x -> y, of any type. Interpolated integers are rounded to nearest and saturated. The output's
/// layout decides the sizes.
struct Resize {
  static constexpr std::string_view name = "Resize";

  struct Param {
    ResizeOptions options;
    /// One for each of the options' axes. Empty means the exact ratios of the sizes.
    std::vector<double> scales;
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
