#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// What a bin of a region gives.
enum class RegionMode : uint8_t {
  /// The mean of bilinear samples: RoiAlign.
  Average,
  /// The largest weighted pixel of any sample, which is what ONNX's RoiAlign calls "max".
  LargestTerm,
  /// The largest pixel, with the region and the bins rounded to whole pixels: MaxRoiPool.
  LargestPixel,
};

constexpr std::array<std::string_view, 3> enum_names(RegionMode /*unused*/) {
  return {"Average", "LargestTerm", "LargestPixel"};
}

/// (x [N, C, H, W], regions [R, 4], int64 images [R]) -> [R, C, height, width]. A region is its
/// left, top, right and bottom. A bin outside the image gives 0.
struct RegionPooling {
  static constexpr std::string_view name = "RegionPooling";

  struct Param {
    RegionMode mode = RegionMode::Average;
    int64_t height = 1;
    int64_t width = 1;
    /// Turns the regions' coordinates into pixels.
    float scale = 1;
    /// The samples along each side of a bin, or 0 for about one a pixel.
    int64_t samples = 0;
    /// Pixels' centres lie at halves. Otherwise they lie at whole numbers, and no region is smaller
    /// than a pixel.
    bool half_pixel = true;

    void fields(auto&& field) {
      field("mode", mode);
      field("height", height);
      field("width", width);
      field("scale", scale);
      field("samples", samples);
      field("half_pixel", half_pixel);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
