// The derivative of each elementwise function.
#include <cmath>
#include <numbers>

#include "graft/opr/arithmetic.h"
#include "graft/opr/reduce.h"

namespace graft::opr {
namespace {

using Mode = Elemwise::Mode;

SymbolVar call(Mode mode, const SymbolVarArray& inputs) { return Elemwise::make(inputs, mode); }

// `value` where `x` is positive, and zero elsewhere.
SymbolVar if_positive(SymbolVar x, SymbolVar value) { return call(Mode::SwitchGt0, {x, value}); }

SymbolVar if_between(SymbolVar x, double low, double high, SymbolVar value) {
  return if_positive(x - low, if_positive(high - x, value));
}

SymbolVar gelu_tanh_slope(SymbolVar x) {
  const double scale = std::sqrt(2 / std::numbers::pi);
  const SymbolVar t = tanh((x + x * x * x * 0.044715) * scale);
  return (t + 1 + x * (1 - t * t) * (x * x * (3 * 0.044715) + 1) * scale) * 0.5;
}

// For y = f(x) with the gradient g.
SymbolVar activation_grad(const Elemwise::Param& param, SymbolVar x, SymbolVar y, SymbolVar g) {
  const double alpha = param.alpha;
  const auto gate = [&] {
    return Elemwise::make({x}, {Mode::HardSigmoid, param.alpha, param.beta});
  };
  switch (param.mode) {
    case Mode::Relu:
      return if_positive(y, g);
    case Mode::Clip:
      return if_between(y, alpha, param.beta, g);
    case Mode::LeakyRelu:
      return where(x > 0, g, g * alpha);
    case Mode::Sigmoid:
      return g * y * (1 - y);
    case Mode::HardSigmoid:
      return if_between(y, 0, 1, g * alpha);
    case Mode::HardSwish:
      return g * (gate() + if_between(gate(), 0, 1, x * alpha));
    case Mode::Silu:
      return g * (y + sigmoid(x) * (1 - y));
    case Mode::Gelu:
      return g * ((call(Mode::Erf, {x * std::sqrt(0.5)}) + 1) * 0.5 +
                  x * exp(x * x * -0.5) * (std::numbers::inv_sqrtpi * std::sqrt(0.5)));
    case Mode::GeluTanh:
      return g * gelu_tanh_slope(x);
    case Mode::Softplus:
      return g * sigmoid(x);
    case Mode::Elu:
      return where(x > 0, g, g * (y + alpha));
    default:
      fail<UnsupportedError>("the function has no gradient rule");
  }
}

SymbolVar unary_grad(const Elemwise::Param& param, SymbolVar x, SymbolVar y, SymbolVar g) {
  switch (param.mode) {
    case Mode::Sign:
    case Mode::Floor:
    case Mode::Ceil:
    case Mode::Round:
      return {};
    case Mode::Abs:
      return g * call(Mode::Sign, {x});
    case Mode::Negate:
      return -g;
    case Mode::Reciprocal:
      return -g * y * y;
    case Mode::Sqrt:
      return g / (y * 2);
    case Mode::Exp:
      return g * y;
    case Mode::Expm1:
      return g * exp(x);
    case Mode::Log:
      return g / x;
    case Mode::Log1p:
      return g / (x + 1);
    case Mode::Sin:
      return g * cos(x);
    case Mode::Cos:
      return -g * sin(x);
    case Mode::Tan:
      return g * (y * y + 1);
    case Mode::Asin:
      return g / sqrt(1 - x * x);
    case Mode::Acos:
      return -g / sqrt(1 - x * x);
    case Mode::Atan:
      return g / (x * x + 1);
    case Mode::Sinh:
      return g * call(Mode::Cosh, {x});
    case Mode::Cosh:
      return g * call(Mode::Sinh, {x});
    case Mode::Tanh:
      return g * (1 - y * y);
    case Mode::Asinh:
      return g / sqrt(x * x + 1);
    case Mode::Acosh:
      return g / sqrt(x * x - 1);
    case Mode::Atanh:
      return g / (1 - x * x);
    case Mode::Erf:
      return g * exp(-x * x) * (2 * std::numbers::inv_sqrtpi);
    default:
      return activation_grad(param, x, y, g);
  }
}

// Equal operands share the gradient.
SymbolVar extremum_grad(SymbolVar own, SymbolVar other, SymbolVar y, SymbolVar g) {
  return where(equal(own, y), where(equal(other, y), g * 0.5, g), g.make_scalar(0));
}

// The constant cases x^0 and 0^b get zero, where the formulas would multiply zero by infinity.
SymbolVar pow_grad(bool for_base, SymbolVar a, SymbolVar b, SymbolVar y, SymbolVar g) {
  const SymbolVar zero = a.make_scalar(0);
  const SymbolVar one = a.make_scalar(1);
  if (for_base) return g * b * pow(a, where(equal(b, zero), one, b - 1));
  return g * y * log(where(equal(a, zero), one, a));
}

SymbolVar binary_grad(Mode mode, bool first, SymbolVar a, SymbolVar b, SymbolVar y, SymbolVar g) {
  switch (mode) {
    case Mode::Add:
      return g;
    case Mode::Sub:
      return first ? g : -g;
    case Mode::Mul:
      return g * (first ? b : a);
    case Mode::Div:
      return first ? g / b : -(g / b) * y;
    case Mode::Mod:
    case Mode::Fmod:
      return first ? g : -g * call(Mode::Round, {(a - y) / b});
    case Mode::Pow:
      return pow_grad(first, a, b, y, g);
    case Mode::Max:
    case Mode::Min:
      return first ? extremum_grad(a, b, y, g) : extremum_grad(b, a, y, g);
    case Mode::Prelu:
      return first ? where(a > 0, g, g * b) : if_positive(-a, g * a);
    case Mode::Atan2:
      return g * (first ? b : -a) / (a * a + b * b);
    case Mode::SwitchGt0:
      return first ? SymbolVar() : if_positive(a, g);
    default:
      fail<UnsupportedError>("the function has no gradient rule");
  }
}

SymbolVar ternary_grad(Mode mode, const GradQuery& query) {
  const SymbolVar g = query.output_grad();
  if (mode == Mode::MulAdd) return query.wrt == 2 ? g : g * query.input(1 - query.wrt);
  const SymbolVar zero = g.make_scalar(0);
  return query.wrt == 1 ? where(query.input(0), g, zero) : where(query.input(0), zero, g);
}

}  // namespace

std::optional<SymbolVar> Elemwise::grad(const GradQuery& query) const {
  const size_t arity = query.node.inputs().size();
  const SymbolVar a = query.input(0);
  const SymbolVar y = query.output();
  if (arity == 1) return unary_grad(param(), a, y, query.output_grad());
  const SymbolVar full = arity == 2 ? binary_grad(param().mode, query.wrt == 0, a, query.input(1),
                                                  y, query.output_grad())
                                    : ternary_grad(param().mode, query);
  const SymbolVar input = query.input(query.wrt);
  return !full || input.type().shape == y.type().shape ? full : sum_like(full, input);
}

}  // namespace graft::opr
