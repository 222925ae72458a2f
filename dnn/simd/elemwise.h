#pragma once

#include "graft/dnn/elemwise_run.h"

namespace graft::dnn::simd {

/// `mode` on float32 for the current instruction set, or null if it has no vector form.
ElemwiseFunction elemwise_function(Elemwise::Mode mode);

}  // namespace graft::dnn::simd
