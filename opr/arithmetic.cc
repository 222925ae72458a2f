#include "graft/opr/arithmetic.h"

namespace graft {

using opr::Elemwise;
using Mode = Elemwise::Mode;

SymbolVar Operand::apply(Mode mode, const Operand& a, const Operand& b) {
  GRAFT_CHECK(!a.number_ || !b.number_, mode, ": expected a variable, got two plain numbers");
  const auto var_of = [](const Operand& operand, const Operand& other) {
    return operand.number_ ? other.var_.make_scalar(*operand.number_) : operand.var_;
  };
  return Elemwise::make({var_of(a, b), var_of(b, a)}, mode);
}

SymbolVar operator-(SymbolVar x) { return Elemwise::make({x}, Mode::Negate); }
SymbolVar operator+(const Operand& a, const Operand& b) { return Operand::apply(Mode::Add, a, b); }
SymbolVar operator-(const Operand& a, const Operand& b) { return Operand::apply(Mode::Sub, a, b); }
SymbolVar operator*(const Operand& a, const Operand& b) { return Operand::apply(Mode::Mul, a, b); }
SymbolVar operator/(const Operand& a, const Operand& b) { return Operand::apply(Mode::Div, a, b); }
SymbolVar operator<(const Operand& a, const Operand& b) { return Operand::apply(Mode::Less, a, b); }
SymbolVar operator<=(const Operand& a, const Operand& b) {
  return Operand::apply(Mode::LessEqual, a, b);
}
SymbolVar operator>(const Operand& a, const Operand& b) { return b < a; }
SymbolVar operator>=(const Operand& a, const Operand& b) { return b <= a; }

namespace opr {

SymbolVar abs(SymbolVar x) { return Elemwise::make({x}, Mode::Abs); }
SymbolVar sqrt(SymbolVar x) { return Elemwise::make({x}, Mode::Sqrt); }
SymbolVar exp(SymbolVar x) { return Elemwise::make({x}, Mode::Exp); }
SymbolVar log(SymbolVar x) { return Elemwise::make({x}, Mode::Log); }
SymbolVar sin(SymbolVar x) { return Elemwise::make({x}, Mode::Sin); }
SymbolVar cos(SymbolVar x) { return Elemwise::make({x}, Mode::Cos); }
SymbolVar tanh(SymbolVar x) { return Elemwise::make({x}, Mode::Tanh); }
SymbolVar sigmoid(SymbolVar x) { return Elemwise::make({x}, Mode::Sigmoid); }
SymbolVar relu(SymbolVar x) { return Elemwise::make({x}, Mode::Relu); }

SymbolVar clip(SymbolVar x, float low, float high) {
  return Elemwise::make({x}, {Mode::Clip, low, high});
}

SymbolVar pow(const Operand& base, const Operand& exponent) {
  return Operand::apply(Mode::Pow, base, exponent);
}

SymbolVar max(const Operand& a, const Operand& b) { return Operand::apply(Mode::Max, a, b); }
SymbolVar min(const Operand& a, const Operand& b) { return Operand::apply(Mode::Min, a, b); }
SymbolVar equal(const Operand& a, const Operand& b) { return Operand::apply(Mode::Equal, a, b); }

SymbolVar where(SymbolVar condition, SymbolVar a, SymbolVar b) {
  return Elemwise::make({condition, a, b}, Mode::Where);
}

}  // namespace opr
}  // namespace graft
