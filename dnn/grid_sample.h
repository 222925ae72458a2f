#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// How a point between pixels is read.
enum class GridInterpolation : uint8_t { Linear, Nearest, Cubic };

constexpr std::array<std::string_view, 3> enum_names(GridInterpolation /*unused*/) {
  return {"Linear", "Nearest", "Cubic"};
}

/// What lies outside the image.
enum class GridPadding : uint8_t { Zeros, Border, Reflection };

constexpr std::array<std::string_view, 3> enum_names(GridPadding /*unused*/) {
  return {"Zeros", "Border", "Reflection"};
}

/// (x [N, C, sizes...], grid [N, points..., r]) -> [N, C, points...], for r from 1 to 3 spatial
/// axes. A point's coordinates run from -1 to 1 across the image, and the last axis's comes first.
struct GridSample {
  static constexpr std::string_view name = "GridSample";

  struct Param {
    GridInterpolation interpolation = GridInterpolation::Linear;
    GridPadding padding = GridPadding::Zeros;
    /// -1 and 1 are the centres of the outermost pixels, rather than their outer edges.
    bool align_corners = false;

    void fields(auto&& field) {
      field("interpolation", interpolation);
      field("padding", padding);
      field("align_corners", align_corners);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
