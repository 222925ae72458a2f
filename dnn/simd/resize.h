#pragma once

#include "graft/dnn/resize_table.h"

namespace graft::dnn::simd {

/// Sets `count` floats of `y` to `scale` times the blend of the rows of `x` that `taps` name, or
/// with `accumulate` adds that to them. Rows lie `pitch` apart.
using BlendRowsFunction = void (*)(std::span<const ResizeTap> taps, float scale, const float* x,
                                   int64_t pitch, int64_t count, bool accumulate, float* y);
BlendRowsFunction blend_rows_function();

/// Applies `table` to a line of pixels that have `depth` floats each, with vectors along the depth.
using BlendPixelsFunction = void (*)(const ResizeTable& table, int64_t depth, const float* x,
                                     float* y);
BlendPixelsFunction blend_pixels_function();

/// A table spelled out for each lane of the current instruction set's vectors, for pixels that are
/// too shallow to fill one.
struct LaneTable {
  LaneTable() = default;
  LaneTable(const ResizeTable& table, int64_t depth);

  /// One vector of taps. Where `is_near`, they lie within one vector from `base`.
  struct Step {
    int64_t base;
    bool is_near;
  };

  int64_t lanes = 0;
  int64_t outputs = 0;
  /// Output vector i owns steps [starts[i], starts[i + 1]).
  std::vector<int64_t> starts{0};
  std::vector<Step> steps;
  /// A vector of each for each step. An idle lane has weight 0.
  std::vector<int32_t> offsets;
  std::vector<float> weights;

  size_t held_bytes() const;
};

/// Applies `table` to a line, which must be readable for `table.lanes` floats past its end.
using BlendLanesFunction = void (*)(const LaneTable& table, const float* x, float* y);
BlendLanesFunction blend_lanes_function();

}  // namespace graft::dnn::simd
