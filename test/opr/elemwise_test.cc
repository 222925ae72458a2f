#include "graft/opr/elemwise.h"

#include <cmath>
#include <map>
#include <numbers>

#include "graft/dnn/elemwise_table.h"
#include "graft/opr/add.h"
#include "graft/opr/cast.h"
#include "graft/opr/elemwise_chain.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

using generators::away_from;
using generators::uniform;
using Mode = opr::Elemwise::Mode;
using enum opr::Elemwise::Mode;

// The constants that every function gets. Binary fractions, so that floats hold them.
constexpr float alpha = 0.25;
constexpr float beta = 0.75;

struct Operands {
  double a;
  double b;
  double c;
  int64_t i() const { return static_cast<int64_t>(a); }
  int64_t j() const { return static_cast<int64_t>(b); }
};

struct Definition {
  double (*function)(Operands);
  generators::Generator a = uniform(-2, 2);
  generators::Generator b = uniform(-2, 2);
  DType dtype = DType::Float32;
};

generators::Generator one_of(const std::vector<double>& choices) {
  return [choices](HostTensorND& tensor, Random& random) {
    std::vector<double> values(tensor.size());
    for (double& value : values) value = choices[random.integer(0, std::ssize(choices) - 1)];
    tensor.copy_from(HostTensorND::of(tensor.shape(), values).astype(tensor.dtype()));
  };
}

generators::Generator smooth_but(std::vector<double> kinks) {
  return away_from(std::move(kinks), generators::default_gap, uniform(-3.9, 3.9));
}

double gate(double x) { return std::clamp(alpha * x + beta, 0.0, 1.0); }

double gelu_tanh(double x) {
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

#define IS(expression) [](Operands x) -> double { return expression; }

std::map<Mode, Definition> unary_definitions() {
  const auto positive = uniform(0.8, 3);
  const auto small = uniform(-0.6, 0.6);
  const auto fractions = one_of({-2.7, -1.2, -0.3, 0.2, 0.8, 3.4});
  const auto extremes = one_of({1, NAN, INFINITY, -INFINITY});
  return {
      {Abs, {IS(std::abs(x.a)), smooth_but({0})}},
      {Negate, {IS(-x.a)}},
      {Sign, {IS(x.a > 0 ? 1 : -1), smooth_but({0})}},
      {Reciprocal, {IS(1 / x.a), positive}},
      {Sqrt, {IS(std::sqrt(x.a)), positive}},
      {Exp, {IS(std::exp(x.a))}},
      {Expm1, {IS(std::exp(x.a) - 1)}},
      {Log, {IS(std::log(x.a)), positive}},
      {Log1p, {IS(std::log(1 + x.a)), positive}},
      {Sin, {IS(std::sin(x.a))}},
      {Cos, {IS(std::cos(x.a))}},
      {Tan, {IS(std::tan(x.a)), small}},
      {Asin, {IS(std::asin(x.a)), small}},
      {Acos, {IS(std::acos(x.a)), small}},
      {Atan, {IS(std::atan(x.a))}},
      {Sinh, {IS(std::sinh(x.a))}},
      {Cosh, {IS(std::cosh(x.a))}},
      {Tanh, {IS(std::tanh(x.a))}},
      {Asinh, {IS(std::asinh(x.a))}},
      {Acosh, {IS(std::acosh(x.a)), uniform(1.5, 4)}},
      {Atanh, {IS(std::atanh(x.a)), small}},
      {Erf, {IS(std::erf(x.a))}},
      {Floor, {IS(std::floor(x.a)), fractions}},
      {Ceil, {IS(std::ceil(x.a)), fractions}},
      {Round, {IS(std::round(x.a)), fractions}},
      {Relu, {IS(std::max(x.a, 0.0)), smooth_but({0})}},
      {Clip, {IS(std::clamp<double>(x.a, alpha, beta)), one_of({-1, 0.1, 0.4, 0.6, 2})}},
      {LeakyRelu, {IS(x.a < 0 ? alpha * x.a : x.a), smooth_but({0})}},
      {Sigmoid, {IS(1 / (1 + std::exp(-x.a)))}},
      {HardSigmoid, {IS(gate(x.a)), smooth_but({-3, 1})}},
      {HardSwish, {IS(x.a * gate(x.a)), smooth_but({-3, 1})}},
      {Silu, {IS(x.a / (1 + std::exp(-x.a)))}},
      {Gelu, {IS(x.a * (1 + std::erf(x.a / std::numbers::sqrt2)) / 2)}},
      {GeluTanh, {IS(gelu_tanh(x.a))}},
      {Softplus, {IS(std::log(1 + std::exp(x.a)))}},
      {Elu, {IS(x.a < 0 ? alpha * (std::exp(x.a) - 1) : x.a), smooth_but({0})}},
      {IsNan, {IS(std::isnan(x.a)), extremes}},
      {IsInf, {IS(std::isinf(x.a)), extremes}},
      {Not, {.function = IS(-1 - x.a), .dtype = DType::Int32}},
  };
}

std::map<Mode, Definition> other_definitions() {
  const auto positive = uniform(0.8, 2);
  // No element of one equals a multiple of an element of the other.
  const auto quarters = one_of({-2.75, -1.25, -0.25, 0.75, 1.25, 2.25});
  const auto halves = one_of({-2, -1.5, 1, 1.5});
  const auto bits = uniform(-100, 100);
  return {
      {Add, {IS(x.a + x.b)}},
      {Sub, {IS(x.a - x.b)}},
      {Mul, {IS(x.a * x.b)}},
      {Div, {IS(x.a / x.b), uniform(-2, 2), uniform(1, 3)}},
      {Mod, {IS(x.a - x.b * std::floor(x.a / x.b)), quarters, halves}},
      {Fmod, {IS(x.a - x.b * std::trunc(x.a / x.b)), quarters, halves}},
      {Pow, {IS(std::pow(x.a, x.b)), positive, uniform(-1, 2)}},
      {Max, {IS(std::max(x.a, x.b)), quarters, halves}},
      {Min, {IS(std::min(x.a, x.b)), quarters, halves}},
      {Prelu, {IS(x.a < 0 ? x.a * x.b : x.a), quarters}},
      {Atan2, {IS(std::atan2(x.a, x.b)), halves}},
      {Equal, {IS(x.a == x.b), halves, halves}},
      {NotEqual, {IS(x.a != x.b), halves, halves}},
      {Less, {IS(x.a < x.b), halves, halves}},
      {LessEqual, {IS(x.a <= x.b), halves, halves}},
      {And, {IS(x.i() & x.j()), bits, bits, DType::Int32}},
      {Or, {IS(x.i() | x.j()), bits, bits, DType::Int64}},
      {Xor, {IS(x.i() ^ x.j()), one_of({0, 1}), one_of({0, 1}), DType::Bool}},
      {ShiftLeft, {IS(x.a * std::exp2(x.b)), bits, uniform(0, 8), DType::Int32}},
      {ShiftRight, {IS(std::floor(x.a / std::exp2(x.b))), bits, uniform(0, 8), DType::Int16}},
      {SwitchGt0, {IS(x.a > 0 ? x.b : 0), quarters}},
      {Where, {IS(x.a != 0 ? x.b : x.c), one_of({0, 1})}},
      {MulAdd, {IS(x.a * x.b + x.c)}},
  };
}

#undef IS

Array apply(const Definition& definition, Numbers in) {
  TensorShape shape;
  for (const Array& operand : in) shape = broadcast_shape(shape, operand.shape);
  return {shape, [&](const Index& i) {
            return definition.function({in[0][i], in[1 % in.size()][i], in.back()[i]});
          }};
}

template <size_t arity>
void check_mode(Mode mode, const Definition& definition) {
  auto checker = check<arity>([&](Vars in) { return opr::Elemwise::make(in, {mode, alpha, beta}); },
                              [&](Numbers in) { return apply(definition, in); });
  for (size_t i = 0; i < arity; ++i) {
    checker.set_input_generator(i, i == 0 ? definition.a : definition.b);
    checker.set_input_dtype(i, mode == Where && i == 0 ? DType::Bool : definition.dtype);
  }
  const std::vector<std::array<TensorShape, 3>> runs = {{{{3, 7}, {3, 7}, {3, 7}}},
                                                        {{{2, 1, 3}, {4, 1}, {3}}},
                                                        {{{}, {}, {}}},
                                                        {{{2, 0}, {1}, {2, 1}}}};
  for (const std::array<TensorShape, 3>& three : runs) {
    std::array<TensorShape, arity> shapes;
    std::copy_n(three.begin(), arity, shapes.begin());
    checker.run(shapes, twice);
  }
}

TEST(Elemwise, EveryFunctionMeetsItsDefinition) {
  std::map<Mode, Definition> definitions = unary_definitions();
  definitions.merge(other_definitions());
  ASSERT_EQ(definitions.size(), dnn::Elemwise::nr_modes);
  for (const auto& [mode, definition] : definitions) {
    SCOPED_TRACE(cat(mode));
    constexpr std::array by_arity = {check_mode<1>, check_mode<2>, check_mode<3>};
    by_arity.at(dnn::info(mode).arity - 1)(mode, definition);
  }
}

TEST(Elemwise, AddWithAConstantHasSecondDerivatives) {
  check<2>([](Vars in) { return opr::Add::make(in[0], in[1], {.m = -2}); },
           [](Numbers in) { return apply({[](Operands x) { return x.a + x.b - 2; }}, in); })
      .run({{{2, 3}, {2, 3}}}, twice)
      .run({{{}, {}}}, twice)
      .run({{{0, 2}, {0, 2}}}, twice);
}

TEST(ElemwiseChain, GivesOutputsOfSeveralShapes) {
  // The inputs are the values 0 and 1.
  const dnn::ElemwiseChain::Param chain{{{{Tanh}, {1}}, {{Mul}, {0, 2}}, {{Sub}, {3, 1}}}, {2, 0}};
  check_all<2, 2>([&](Vars in) { return opr::ElemwiseChain::make(in, chain); },
                  [](Numbers in) {
                    const Array gate = apply({[](Operands x) { return std::tanh(x.a); }}, {in[1]});
                    return Arrays{
                        apply({[](Operands x) { return x.a * std::tanh(x.b) - x.b; }}, in), gate};
                  })
      .run({{{2, 3}, {2, 3}}}, twice)
      .run({{{2, 3}, {2, 1}}}, twice)
      .run({{{0, 3}, {3}}}, twice);
}

TEST(Cast, PassesGradientsBetweenFloats) {
  check<1>([](Vars in) { return opr::Cast::make(in[0], DType::Float64); },
           [](Numbers in) { return in[0]; })
      .run({{{2, 3}}}, twice)
      .run({TensorShape{}}, twice)
      .run({TensorShape{0}}, twice);
}

using CastOf = GraphTest;

TEST_F(CastOf, FloatsTruncateAndSaturate) {
  const SymbolVar x = input({5}, {-0.2, 0.1, -2.9, 300, NAN});
  const SymbolVar bytes = opr::Cast::make(x, DType::Int8);
  EXPECT_TRUE(gives(bytes, {5}, {0, 0, -2, 127, 0}));
  EXPECT_TRUE(gives(opr::Cast::make(bytes, DType::Bool), {5}, {0, 0, 1, 1, 0}));
}

TEST_F(CastOf, HalvesRoundToEven) {
  const SymbolVar half = opr::Cast::make(input({2}, {2049, 2051}), DType::Float16);
  EXPECT_TRUE(gives(opr::Cast::make(half, DType::Float32), {2}, {2048, 2052}));
}

}  // namespace
}  // namespace graft::test
