#pragma once

#include "graft/dnn/convolution.h"

namespace graft::dnn::onednn {

/// Each takes float32, in any format.
Kernel bind_convolution(const ConvBias::Param& param, const Problem& problem);
Kernel bind_backward_data(const Convolution::Param& param, const Problem& problem);
Kernel bind_backward_filter(const Convolution::Param& param, const Problem& problem);

}  // namespace graft::dnn::onednn
