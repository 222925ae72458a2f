#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

/// The data gradient of a depthwise convolution with strides. Each pixel of the result gathers the
/// few taps that reach it, so the result is written once, in the order of memory.
Priority depthwise_gather_priority(const Convolution::Param& param, const Problem& problem);
Kernel bind_depthwise_gather(const Convolution::Param& param, const Problem& problem);

/// The gradient of a depthwise 3×3 filter, which reads the input where it lies.
extern const PlanarAlgorithm depthwise_3x3_filter_gradient;

}  // namespace graft::dnn
