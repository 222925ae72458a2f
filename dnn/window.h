// The geometry of a window that slides along spatial axes, as in convolution and pooling.
#pragma once

#include <cstdint>
#include <vector>

#include "graft/dnn/image_format.h"

namespace graft::dnn {

/// A window along one axis.
struct WindowAxis {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  /// The distance from the first tap to just past the last.
  int64_t extent() const { return (kernel - 1) * dilation + 1; }

  /// This window with the pads that `padding` gives on an input of `size`.
  WindowAxis resolved(Padding padding, int64_t size) const;
};

/// Axis `index` of `rank` spatial axes. `strides` and `dilations` have one value for each axis.
/// `pads` has one for each axis (both sides), or all the starts followed by all the ends. A single
/// value serves every axis, and an empty list means the default. Throws on any other length, and on
/// values that are out of range.
WindowAxis window_axis(int index, int rank, int64_t kernel, const std::vector<int64_t>& strides,
                       const std::vector<int64_t>& dilations, const std::vector<int64_t>& pads);

}  // namespace graft::dnn
