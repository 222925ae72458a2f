// Max pooling of NHWC images whose channels each count with the sign of a scale.
#pragma once

#include "graft/dnn/pooling_geometry.h"

namespace graft::dnn::simd {

struct SignedPoolingKernel {
  /// One output row of the image `x`. A window has at most 64 taps.
  struct Row {
    const PoolingGeometry& geometry;
    int64_t index;
    const float* x;
    const float* scale;
  };

  /// Stores the element that each window chooses in the row `y`.
  void (*choose)(const Row& row, float* y);
  /// Adds the row `dy` to the image `dx`, at the chosen elements.
  void (*spread)(const Row& row, const float* dy, float* dx);
};

/// The version for the current instruction set.
SignedPoolingKernel signed_pooling_kernel();

}  // namespace graft::dnn::simd
