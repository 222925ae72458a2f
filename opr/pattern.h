// Patterns for elementwise functions, so that `x * is_op("Sigmoid")(x)` reads as it is computed.
#pragma once

#include "graft/graph/pattern.h"
#include "graft/opr/elemwise.h"

namespace graft {

/// An `Elemwise` node of this function.
Pattern is_op(opr::Elemwise::Mode mode);

/// Also matches `opr::Add` with an `m` of 0.
Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& x);

}  // namespace graft
