// The transforms of Winograd's F(9 - r, r) along one axis. Eight inputs and r taps each become
// eight planes; the planes' products become 9 - r outputs.
#pragma once

#include <cstdint>
#include <span>

#include "graft/dnn/simd/epilogue.h"

namespace graft::dnn::simd {

/// Planes lie `plane_stride` floats apart.
struct RowWinogradKernel {
  static constexpr int64_t planes = 8;
  static constexpr int64_t fewest_taps = 2;
  static constexpr int64_t most_taps = 5;

  /// Where the outputs of one position go: to `count` pixels, from `pixel` on.
  struct Outputs {
    int64_t pixel;
    int64_t count;
  };

  /// From r taps of `count` floats each, a whole number of vectors.
  void (*transform_filter)(std::span<const float* const> taps, int64_t count, float* planes,
                           int64_t plane_stride);
  /// From eight rows of `count` floats. It writes whole vectors.
  void (*transform_input)(const float* const* rows, int64_t count, float* planes,
                          int64_t plane_stride);
  /// Each position has `channels` floats in a plane, padded to whole vectors, and its outputs lie
  /// `pixel_step` pixels apart.
  void (*transform_output)(const float* planes, int64_t plane_stride, int64_t channels,
                           std::span<const Outputs> positions, int64_t pixel_step,
                           const Destination& output);
};

/// The version for r `taps`, on the current instruction set.
RowWinogradKernel row_winograd_kernel(int64_t taps);

}  // namespace graft::dnn::simd
