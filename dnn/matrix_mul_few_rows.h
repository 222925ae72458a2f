// Products with so few rows that packing b for one run would cost more than the arithmetic.
#pragma once

#include "graft/dnn/matrix_mul.h"

namespace graft::dnn {

Priority few_rows_priority(const MatrixMul::Param& param, const Problem& problem);
Kernel bind_few_rows(const MatrixMul::Param& param, const Problem& problem);

}  // namespace graft::dnn
