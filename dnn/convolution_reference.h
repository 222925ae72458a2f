// The convolution and its gradients by their definitions, summed in double.
#pragma once

#include "graft/dnn/convolution.h"

namespace graft::dnn {

/// Each takes float32 or float64.
Kernel bind_reference_convolution(const ConvBias::Param& param, const Problem& problem);
Kernel bind_reference_backward_data(const Convolution::Param& param, const Problem& problem);
Kernel bind_reference_transposed(const ConvBias::Param& param, const Problem& problem);
Kernel bind_reference_backward_filter(const Convolution::Param& param, const Problem& problem);

}  // namespace graft::dnn
