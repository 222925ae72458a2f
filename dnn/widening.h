// Runs float32 kernels on 16-bit floats.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// `problem` with contiguous float32 in place of float16 and bfloat16.
Problem widened(const Problem& problem);

/// Makes a kernel for `widened(problem)` solve `problem`, by converting in its workspace.
Kernel with_conversions(Kernel wide, const Problem& problem);

}  // namespace graft::dnn
