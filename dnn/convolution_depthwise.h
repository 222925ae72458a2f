// Convolution with one input and one output channel in each group, vectorized across the groups.
#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

extern const PlanarAlgorithm depthwise_convolution;

}  // namespace graft::dnn
