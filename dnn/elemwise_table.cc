// The elementwise functions: one row each, in the order of `Elemwise::Mode`.

#include <algorithm>
#include <numbers>

#include "graft/dnn/activate.h"
#include "graft/dnn/element.h"
#include "graft/dnn/elemwise_run.h"
#include "graft/dnn/elemwise_table.h"
#include "graft/dnn/error.h"

namespace graft::dnn {
namespace {

using Mode = Elemwise::Mode;
using enum ElemwiseInfo::Types;

template <class T>
bool is_negative(T a) {
  if constexpr (std::is_signed_v<T>) return a < 0;
  return false;
}

template <class T>
T negate(T a) {
  return wrapping_multiply(a, static_cast<T>(-1));
}

template <class T>
T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    GRAFT_CHECK(b != 0, "integer division by zero");
    if (is_negative(b) && b + 1 == 0) return negate(a);  // The lowest integer would trap.
  }
  return a / b;
}

template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return wrapping_add(a, negate(wrapping_multiply(divide(a, b), b)));
  } else {
    return std::fmod(a, b);
  }
}

template <class T>
T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  return rest != 0 && is_negative(rest) != is_negative(b) ? rest + b : rest;
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    auto bits = static_cast<uint64_t>(exponent);
    if (is_negative(exponent)) {
      base = divide(T{1}, base);
      bits = -bits;
    }
    T result = 1;
    for (; bits != 0; bits >>= 1, base = wrapping_multiply(base, base)) {
      if ((bits & 1) != 0) result = wrapping_multiply(result, base);
    }
    return result;
  } else {
    return std::pow(base, exponent);
  }
}

template <class T>
T shift_left(T a, T count) {
  return static_cast<uint64_t>(count) < 64 ? a << count : 0;
}

template <class T>
T shift_right(T a, T count) {
  return static_cast<uint64_t>(count) < 64 ? a >> count : a >> 63 >> 1;
}

template <class T>
T invert(T a) {
  if constexpr (std::is_same_v<T, bool>) {
    return !a;
  } else {
    return ~a;
  }
}

// What a function may take after its operands.
struct Constants {
  float alpha;
  float beta;
};

template <class T>
T clip(T x, Constants limits) {
  const auto limit = convert<T, float>;
  const T raised = x < limit(limits.alpha) ? limit(limits.alpha) : x;
  return raised > limit(limits.beta) ? limit(limits.beta) : raised;
}

template <Activation Kind>
constexpr auto activation =
    [](double x, Constants c) { return activate(Kind, x, c.alpha, c.beta); };

template <class T, int Arity, class Function>
void apply(const ElemwiseRun& arguments) {
  const ElemwiseRun run = arguments;  // A copy cannot alias the output.
  for (int64_t i = 0; i < run.count; ++i) {
    const auto operand = [&](int k) {
      return static_cast<const T*>(run.inputs[k])[i & run.masks[k]];
    };
    T& result = static_cast<T*>(run.output)[i];
    if constexpr (Arity == 3) {
      result = static_cast<T>(Function()(operand(0), operand(1), operand(2)));
    } else if constexpr (Arity == 2) {
      result = static_cast<T>(Function()(operand(0), operand(1)));
    } else if constexpr (std::is_invocable_v<Function, T, Constants>) {
      result = static_cast<T>(Function()(operand(0), Constants{run.alpha, run.beta}));
    } else {
      result = static_cast<T>(Function()(operand(0)));
    }
  }
}

struct Row {
  Mode mode;
  ElemwiseInfo info;
  ElemwiseFunction on_float64 = nullptr;
  ElemwiseFunction on_int64 = nullptr;
  ElemwiseFunction on_uint64 = nullptr;
  ElemwiseFunction on_bool = nullptr;
};

enum Traits : uint8_t { Commutative = 1, ReturnsBool = 2 };

template <int Arity, ElemwiseInfo::Types Types, class Function>
constexpr Row row(Mode mode, std::string_view name, Function /*definition*/, int traits = 0) {
  Row result{mode, {name, Arity, Types, (traits & Commutative) != 0, (traits & ReturnsBool) != 0}};
  if constexpr ((Types & Floats) != 0) result.on_float64 = apply<double, Arity, Function>;
  if constexpr ((Types & Integers) != 0) {
    result.on_int64 = apply<int64_t, Arity, Function>;
    result.on_uint64 = apply<uint64_t, Arity, Function>;
  }
  if constexpr ((Types & Bools) != 0) result.on_bool = apply<bool, Arity, Function>;
  return result;
}

constexpr std::array<Row, Elemwise::nr_modes> table = {
    row<1, Numbers>(Mode::Abs, "Abs", [](auto a) { return is_negative(a) ? negate(a) : a + 0; }),
    row<1, Numbers>(Mode::Negate, "Negate", [](auto a) { return negate(a); }),
    row<1, Numbers>(Mode::Sign, "Sign",
                    [](auto a) { return a > 0 ? 1 : (is_negative(a) ? -1 : a); }),
    row<1, Floats>(Mode::Reciprocal, "Reciprocal", [](double a) { return 1 / a; }),
    row<1, Floats>(Mode::Sqrt, "Sqrt", [](double a) { return std::sqrt(a); }),
    row<1, Floats>(Mode::Exp, "Exp", [](double a) { return std::exp(a); }),
    row<1, Floats>(Mode::Expm1, "Expm1", [](double a) { return std::expm1(a); }),
    row<1, Floats>(Mode::Log, "Log", [](double a) { return std::log(a); }),
    row<1, Floats>(Mode::Log1p, "Log1p", [](double a) { return std::log1p(a); }),
    row<1, Floats>(Mode::Sin, "Sin", [](double a) { return std::sin(a); }),
    row<1, Floats>(Mode::Cos, "Cos", [](double a) { return std::cos(a); }),
    row<1, Floats>(Mode::Tan, "Tan", [](double a) { return std::tan(a); }),
    row<1, Floats>(Mode::Asin, "Asin", [](double a) { return std::asin(a); }),
    row<1, Floats>(Mode::Acos, "Acos", [](double a) { return std::acos(a); }),
    row<1, Floats>(Mode::Atan, "Atan", [](double a) { return std::atan(a); }),
    row<1, Floats>(Mode::Sinh, "Sinh", [](double a) { return std::sinh(a); }),
    row<1, Floats>(Mode::Cosh, "Cosh", [](double a) { return std::cosh(a); }),
    row<1, Floats>(Mode::Tanh, "Tanh", [](double a) { return std::tanh(a); }),
    row<1, Floats>(Mode::Asinh, "Asinh", [](double a) { return std::asinh(a); }),
    row<1, Floats>(Mode::Acosh, "Acosh", [](double a) { return std::acosh(a); }),
    row<1, Floats>(Mode::Atanh, "Atanh", [](double a) { return std::atanh(a); }),
    row<1, Floats>(Mode::Erf, "Erf", [](double a) { return std::erf(a); }),
    row<1, Floats>(Mode::Floor, "Floor", [](double a) { return std::floor(a); }),
    row<1, Floats>(Mode::Ceil, "Ceil", [](double a) { return std::ceil(a); }),
    row<1, Floats>(Mode::Round, "Round", [](double a) { return std::nearbyint(a); }),
    row<1, Numbers>(Mode::Relu, "Relu", [](auto a) { return is_negative(a) ? 0 : a; }),
    row<1, Numbers>(Mode::Clip, "Clip", [](auto a, Constants c) { return clip(a, c); }),
    row<1, Floats>(Mode::LeakyRelu, "LeakyRelu", activation<Activation::LeakyRelu>),
    row<1, Floats>(Mode::Sigmoid, "Sigmoid", activation<Activation::Sigmoid>),
    row<1, Floats>(Mode::HardSigmoid, "HardSigmoid", activation<Activation::HardSigmoid>),
    row<1, Floats>(Mode::HardSwish, "HardSwish", activation<Activation::HardSwish>),
    row<1, Floats>(Mode::Silu, "Silu", activation<Activation::Silu>),
    row<1, Floats>(Mode::Gelu, "Gelu", activation<Activation::Gelu>),
    row<1, Floats>(Mode::GeluTanh, "GeluTanh", activation<Activation::GeluTanh>),
    row<1, Floats>(Mode::Softplus, "Softplus",
                   [](double a) { return maximum(a, 0.0) + std::log1p(std::exp(-std::abs(a))); }),
    row<1, Floats>(Mode::Elu, "Elu",
                   [](double a, Constants c) { return a < 0 ? c.alpha * std::expm1(a) : a; }),
    row<1, Floats>(
        Mode::IsNan, "IsNan", [](double a) { return std::isnan(a); }, ReturnsBool),
    row<1, Floats>(
        Mode::IsInf, "IsInf", [](double a) { return std::isinf(a); }, ReturnsBool),
    row<1, Bits>(Mode::Not, "Not", [](auto a) { return invert(a); }),
    row<2, Numbers>(
        Mode::Add, "Add", [](auto a, auto b) { return wrapping_add(a, b); }, Commutative),
    row<2, Numbers>(Mode::Sub, "Sub", [](auto a, auto b) { return wrapping_add(a, negate(b)); }),
    row<2, Numbers>(
        Mode::Mul, "Mul", [](auto a, auto b) { return wrapping_multiply(a, b); }, Commutative),
    row<2, Numbers>(Mode::Div, "Div", [](auto a, auto b) { return divide(a, b); }),
    row<2, Numbers>(Mode::Mod, "Mod", [](auto a, auto b) { return floored_remainder(a, b); }),
    row<2, Numbers>(Mode::Fmod, "Fmod", [](auto a, auto b) { return truncated_remainder(a, b); }),
    row<2, Numbers>(Mode::Pow, "Pow", [](auto a, auto b) { return power(a, b); }),
    row<2, Numbers>(
        Mode::Max, "Max", [](auto a, auto b) { return maximum(a, b); }, Commutative),
    row<2, Numbers>(
        Mode::Min, "Min", [](auto a, auto b) { return minimum(a, b); }, Commutative),
    row<2, Numbers>(Mode::Prelu, "Prelu",
                    [](auto a, auto b) { return is_negative(a) ? wrapping_multiply(a, b) : a; }),
    row<2, Floats>(Mode::Atan2, "Atan2", [](double a, double b) { return std::atan2(a, b); }),
    row<2, All>(
        Mode::Equal, "Equal", [](auto a, auto b) { return a == b; }, Commutative | ReturnsBool),
    row<2, All>(
        Mode::NotEqual, "NotEqual", [](auto a, auto b) { return a != b; },
        Commutative | ReturnsBool),
    row<2, Numbers>(
        Mode::Less, "Less", [](auto a, auto b) { return a < b; }, ReturnsBool),
    row<2, Numbers>(
        Mode::LessEqual, "LessEqual", [](auto a, auto b) { return a <= b; }, ReturnsBool),
    row<2, Bits>(
        Mode::And, "And", [](auto a, auto b) { return a & b; }, Commutative),
    row<2, Bits>(
        Mode::Or, "Or", [](auto a, auto b) { return a | b; }, Commutative),
    row<2, Bits>(
        Mode::Xor, "Xor", [](auto a, auto b) { return a ^ b; }, Commutative),
    row<2, Integers>(Mode::ShiftLeft, "ShiftLeft", [](auto a, auto b) { return shift_left(a, b); }),
    row<2, Integers>(Mode::ShiftRight, "ShiftRight",
                     [](auto a, auto b) { return shift_right(a, b); }),
    row<2, Numbers>(Mode::SwitchGt0, "SwitchGt0", [](auto a, auto b) { return a > 0 ? b : 0; }),
    row<3, All>(Mode::Where, "Where", [](auto a, auto b, auto c) { return a ? b : c; }),
    row<3, Numbers>(
        Mode::MulAdd, "MulAdd",
        [](auto a, auto b, auto c) { return wrapping_add(wrapping_multiply(a, b), c); },
        Commutative),
};

constexpr auto names = [] {
  std::array<std::string_view, Elemwise::nr_modes> result;
  for (const Row& entry : table) result[static_cast<size_t>(entry.mode)] = entry.info.name;
  return result;
}();
static_assert(std::ranges::equal(names, table, {}, {}, [](const Row& r) { return r.info.name; }),
              "the rows must follow the order of the modes");

constexpr std::array<std::pair<Activation, Mode>, 10> activations = {{
    {Activation::Relu, Mode::Relu},
    {Activation::Clip, Mode::Clip},
    {Activation::LeakyRelu, Mode::LeakyRelu},
    {Activation::Sigmoid, Mode::Sigmoid},
    {Activation::HardSigmoid, Mode::HardSigmoid},
    {Activation::HardSwish, Mode::HardSwish},
    {Activation::Silu, Mode::Silu},
    {Activation::Tanh, Mode::Tanh},
    {Activation::Gelu, Mode::Gelu},
    {Activation::GeluTanh, Mode::GeluTanh},
}};

}  // namespace

const ElemwiseInfo& info(Mode mode) { return table[static_cast<size_t>(mode)].info; }

const std::array<std::string_view, Elemwise::nr_modes>& enum_names(Mode /*unused*/) {
  return names;
}

ElemwiseFunction scalar_function(Mode mode, DType dtype) {
  const Row& entry = table[static_cast<size_t>(mode)];
  if (dtype == DType::Float64) return entry.on_float64;
  if (dtype == DType::Int64) return entry.on_int64;
  if (dtype == DType::Uint64) return entry.on_uint64;
  return dtype == DType::Bool ? entry.on_bool : nullptr;
}

std::optional<Activation> as_activation(Mode mode) {
  for (const auto& [kind, its_mode] : activations) {
    if (its_mode == mode) return kind;
  }
  return std::nullopt;
}

Mode mode_of(Activation activation) {
  for (const auto& [kind, mode] : activations) {
    if (kind == activation) return mode;
  }
  fail("the activation ", activation, " has no elementwise mode");
}

}  // namespace graft::dnn
