// Runs NHWC kernels on NCHW images, for graphs whose layout no pass has changed.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// Binds `problem` with the channels of the operands `images` moved last, and transposes around the
/// kernel that `bind` gives. Inputs count first, then outputs.
Kernel with_channels_last(const Problem& problem, const std::vector<size_t>& images,
                          const std::function<Kernel(const Problem&)>& bind);

}  // namespace graft::dnn
