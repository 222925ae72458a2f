#include "graft/opr/pattern.h"

#include "graft/opr/add.h"

namespace graft {

using Mode = opr::Elemwise::Mode;

Pattern is_op(Mode mode) {
  // The title of an `Elemwise` is its function.
  return detail::is_op_called(cat(mode), [mode](const Operator& op) {
    const bool is_named = op.describe().name == opr::Elemwise::signature.name;
    const auto* typed = is_named ? dynamic_cast<const opr::Elemwise*>(&op) : nullptr;
    return typed != nullptr && typed->param().mode == mode;
  });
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
