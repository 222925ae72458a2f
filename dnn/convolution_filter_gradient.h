// A filter's gradient. These algorithms take the forward convolution, and their kernels' inputs are
// x and the output's gradient.
#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

/// The product of the transposed windows and the output's gradient.
extern const PlanarAlgorithm gemm_filter_gradient;
/// Vectorized across groups of one input and one output channel.
extern const PlanarAlgorithm depthwise_filter_gradient;
/// The transpose of Winograd's F(4×4, 3×3).
extern const PlanarAlgorithm winograd_filter_gradient;

}  // namespace graft::dnn
