// Arithmetic on variables, as in NumPy. A plain number takes the other operand's element type.
#pragma once

#include "graft/opr/elemwise.h"

namespace graft {

/// A variable or a plain number. Of two operands, at least one must be a variable.
class Operand {
 public:
  Operand(SymbolVar var) : var_(var) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T number) : number_(static_cast<double>(number)) {}

  /// Internal. Applies a function of two operands.
  static SymbolVar apply(opr::Elemwise::Mode mode, const Operand& a, const Operand& b);

 private:
  SymbolVar var_;
  std::optional<double> number_;
};

/// Elementwise, with broadcasting. Integer division truncates.
SymbolVar operator-(SymbolVar x);
SymbolVar operator+(const Operand& a, const Operand& b);
SymbolVar operator-(const Operand& a, const Operand& b);
SymbolVar operator*(const Operand& a, const Operand& b);
SymbolVar operator/(const Operand& a, const Operand& b);
/// These give bool tensors. `==` compares handles, so elements are compared by `opr::equal`.
SymbolVar operator<(const Operand& a, const Operand& b);
SymbolVar operator<=(const Operand& a, const Operand& b);
SymbolVar operator>(const Operand& a, const Operand& b);
SymbolVar operator>=(const Operand& a, const Operand& b);

namespace opr {

/// Short for the `Elemwise` functions of these names.
SymbolVar abs(SymbolVar x);
SymbolVar sqrt(SymbolVar x);
SymbolVar exp(SymbolVar x);
SymbolVar log(SymbolVar x);
SymbolVar sin(SymbolVar x);
SymbolVar cos(SymbolVar x);
SymbolVar tanh(SymbolVar x);
SymbolVar sigmoid(SymbolVar x);
SymbolVar relu(SymbolVar x);
SymbolVar clip(SymbolVar x, float low, float high);
SymbolVar pow(const Operand& base, const Operand& exponent);
SymbolVar max(const Operand& a, const Operand& b);
SymbolVar min(const Operand& a, const Operand& b);
SymbolVar equal(const Operand& a, const Operand& b);
SymbolVar where(SymbolVar condition, SymbolVar a, SymbolVar b);

}  // namespace opr
}  // namespace graft
