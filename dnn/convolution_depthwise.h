// Convolution with one input and one output channel in each group, vectorized across the groups.
#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

Priority depthwise_priority(const PlanarConvolution& conv);
Kernel bind_depthwise(const PlanarConvolution& conv);

}  // namespace graft::dnn
