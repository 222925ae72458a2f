// Running a kernel where nobody keeps packed copies of its inputs.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// A kernel that packs its own inputs on every run, in a larger workspace.
Kernel with_inline_packing(Kernel kernel, size_t nr_inputs);

}  // namespace graft::dnn
