#pragma once

#include "graft/dnn/convolution.h"

namespace graft::dnn {

/// The data gradient of a depthwise convolution with strides. Each pixel of the result gathers the
/// few taps that reach it, so the result is written once, in the order of memory.
Priority depthwise_gather_priority(const Convolution::Param& param, const Problem& problem);
Kernel bind_depthwise_gather(const Convolution::Param& param, const Problem& problem);

}  // namespace graft::dnn
