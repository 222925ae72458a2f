// Products by a weight through dnn/paired_gemm.h.
#pragma once

#include "graft/dnn/matrix_mul.h"

namespace graft::dnn {

Priority paired_priority(const MatrixMul::Param& param, const Problem& problem);
Kernel bind_paired(const MatrixMul::Param& param, const Problem& problem);

}  // namespace graft::dnn
