#pragma once

#include "graft/dnn/layout.h"

namespace graft::dnn {

/// A contiguous tensor seen as [outer, size, inner] around one of its axes.
struct AxisSplit {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;

  /// `axis` may count from the back. Throws if it is out of range.
  static AxisSplit of(const TensorShape& shape, int64_t axis) {
    const int index = normalize_axis(axis, shape.ndim);
    return {shape.product(0, index), shape[index], shape.product(index + 1, shape.ndim)};
  }
};

}  // namespace graft::dnn
