#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// Copies a tensor that is not empty, seen as `rows` rows. Both sides may have a pitch.
Kernel row_copy(const TensorLayout& layout, size_t rows, int threads);

}  // namespace graft::dnn
