// Runs float32 kernels on 16-bit floats.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// The largest relative step between neighbouring 16-bit floats, and 0 for any other type.
constexpr double half_epsilon(DType dtype) {
  if (!is_half(dtype)) return 0;
  return dtype == DType::Float16 ? 0x1p-10 : 0x1p-7;
}

/// `problem` with contiguous float32 in place of float16 and bfloat16.
Problem widened(const Problem& problem);

/// Makes a kernel for `widened(problem)` solve `problem`, by converting in its workspace.
Kernel with_conversions(Kernel wide, const Problem& problem);

}  // namespace graft::dnn
