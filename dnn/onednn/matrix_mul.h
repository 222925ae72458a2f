#pragma once

#include "graft/dnn/matrix_mul.h"

namespace graft::dnn::onednn {

/// Takes float32.
Kernel bind_matrix_mul(const MatrixMul::Param& param, const Problem& problem);

}  // namespace graft::dnn::onednn
