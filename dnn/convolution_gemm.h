// Convolution as the product of the windows and the filter, without unfolding the windows.
#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

Priority gemm_convolution_priority(const PlanarConvolution& conv);
Kernel bind_gemm_convolution(const PlanarConvolution& conv);

}  // namespace graft::dnn
