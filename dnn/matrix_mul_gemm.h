#pragma once

#include "graft/dnn/gemm.h"
#include "graft/dnn/matrix_mul_geometry.h"

namespace graft::dnn {

/// Our own product, for float32.
Kernel bind_gemm_matrix_mul(const MatrixMul::Param& param, const Problem& problem);

/// Its request for a lasting b, which has `depth` rows.
Packing matrix_packing(const Gemm& gemm, int64_t depth, MatrixStrides strides, int threads);

}  // namespace graft::dnn
