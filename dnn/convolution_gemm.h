// Convolution as the product of the windows and the filter, without unfolding the windows.
#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

extern const PlanarAlgorithm gemm_convolution;

}  // namespace graft::dnn
