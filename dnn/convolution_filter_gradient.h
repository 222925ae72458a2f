// The filter's gradient as the product of the transposed windows and the output's gradient.
#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

/// `conv` is the forward convolution. The kernel's inputs are x and the output's gradient.
Priority gemm_filter_gradient_priority(const PlanarConvolution& conv);
Kernel bind_gemm_filter_gradient(const PlanarConvolution& conv);

}  // namespace graft::dnn
