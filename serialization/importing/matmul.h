#pragma once

#include "graft/opr/matrix_mul.h"

namespace graft::serialization {

/// As in NumPy, a vector is a row on the left and a column on the right; it is never transposed. An
/// operand of unknown rank is taken for a matrix, and a run that brings a vector fails.
SymbolVar matmul(SymbolVar a, SymbolVar b, opr::MatrixMul::Param param = {});

}  // namespace graft::serialization
