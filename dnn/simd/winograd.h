// The transforms of Winograd's F(m×m, r×r). A tile of (m + r - 1)² inputs and the filter each
// become as many planes; the planes' products become m² outputs.
#pragma once

#include <cstdint>

#include "graft/dnn/simd/epilogue.h"

namespace graft::dnn::simd {

/// Planes are aligned, lie `plane_stride` floats apart, and are padded to whole vectors.
struct WinogradKernel {
  static constexpr int64_t most_planes = 64;

  /// The first `rows` and `columns` of a tile of the output's gradient; the rest counts as zero.
  struct GradientTile {
    const float* data;
    int64_t pixel_stride;
    int64_t image_width;
    int64_t rows;
    int64_t columns;
  };

  /// From r² aligned taps of `count` floats each, a whole number of vectors.
  void (*transform_filter)(const float* taps, int64_t count, float* planes, int64_t plane_stride);
  /// From a tile's pixels, row by row.
  void (*transform_input)(const float* const* pixels, int64_t channels, float* planes,
                          int64_t plane_stride);
  /// To the first `rows` and `columns` of a tile, in an image `image_width` pixels wide.
  void (*transform_output)(const float* planes, int64_t plane_stride, int64_t channels,
                           const Destination& output, int64_t image_width, int64_t rows,
                           int64_t columns);

  /// For the filter's gradient, and F(4×4, 3×3) only: the transposes of the output's transform and
  /// of the filter's.
  void (*transform_gradient)(const GradientTile& tile, int64_t channels, float* planes,
                             int64_t plane_stride);
  void (*add_to_taps)(const float* planes, int64_t plane_stride, int64_t count, float* taps,
                      int64_t tap_stride);
};

/// The version on the current instruction set. `m` is 2, 4 or 6 for 3 `taps`, and 4 for 5.
WinogradKernel winograd_kernel(int m, int taps = 3);

}  // namespace graft::dnn::simd
