#pragma once

#include "graft/dnn/matrix_mul.h"

namespace graft::dnn {

/// Our own product, for float32.
Kernel bind_gemm_matrix_mul(const MatrixMul::Param& param, const Problem& problem);

}  // namespace graft::dnn
