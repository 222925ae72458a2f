#include "graft/opr/pattern.h"

#include "graft/opr/add.h"

namespace graft {

using Mode = opr::Elemwise::Mode;

Pattern is_op(Mode mode) {
  return is_op<opr::Elemwise>([mode](const auto& param) { return param.mode == mode; });
}

Pattern operator+(const Pattern& a, const Pattern& b) {
  const Pattern plain_add = is_op<opr::Add>([](const auto& param) { return param.m == 0; });
  return (is_op(Mode::Add) | plain_add)(a, b);
}

Pattern operator-(const Pattern& a, const Pattern& b) { return is_op(Mode::Sub)(a, b); }
Pattern operator*(const Pattern& a, const Pattern& b) { return is_op(Mode::Mul)(a, b); }
Pattern operator/(const Pattern& a, const Pattern& b) { return is_op(Mode::Div)(a, b); }
Pattern operator-(const Pattern& x) { return is_op(Mode::Negate)(x); }

}  // namespace graft
