// Any integer product on NHWC, as a matrix product whose rows are the gathered windows.
#pragma once

#include "graft/dnn/integer_product.h"

namespace graft::dnn {

/// True if the processor multiplies and adds four bytes in one exact instruction.
bool has_integer_dot();

/// `uses_dot` is right on any processor, and slow without that instruction.
Kernel bind_integer_gemm(const IntegerProduct& product, bool uses_dot);

}  // namespace graft::dnn
