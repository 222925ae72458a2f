#include <cmath>

#include "graft/opr/arithmetic.h"

#include "test/opr/fixture.h"

namespace graft::test {
namespace {

using Arithmetic = GraphTest;

TEST_F(Arithmetic, OperatorsTakeVariablesAndNumbersOnEitherSide) {
  const SymbolVar x = input({3}, {1, 2, 4});
  const SymbolVar y = input({2, 1}, {10, 20});
  EXPECT_TRUE(gives(y - x, {2, 3}, {9, 8, 6, 19, 18, 16}));
  EXPECT_TRUE(gives(-x * x + 1, {3}, {0, -3, -15}));
  EXPECT_TRUE(gives(1 - 2 / x, {3}, {-1, 0, 0.5}));
  EXPECT_TRUE(gives(opr::pow(2, x) - opr::pow(x, 3), {3}, {1, -4, -48}));
  EXPECT_TRUE(gives(opr::max(x, 2) + opr::min(2, x), {3}, {3, 4, 6}));
}

TEST_F(Arithmetic, ComparisonsGiveBooleans) {
  const SymbolVar x = input({3}, {1, 2, 4});
  EXPECT_EQ((x < 2).dtype(), DType::Bool);
  EXPECT_TRUE(gives(x < 2, {3}, {1, 0, 0}));
  EXPECT_TRUE(gives(x <= 2, {3}, {1, 1, 0}));
  EXPECT_TRUE(gives(x > 2, {3}, {0, 0, 1}));
  EXPECT_TRUE(gives(x >= 2, {3}, {0, 1, 1}));
  EXPECT_TRUE(gives(opr::where(opr::equal(x, 2), -x, x), {3}, {1, -2, 4}));
}

TEST_F(Arithmetic, ANumberTakesTheVariablesType) {
  const SymbolVar whole = input(HostTensorND::of<int32_t>({2}, {7, -7}));
  EXPECT_EQ((whole / 2).dtype(), DType::Int32);
  EXPECT_TRUE(gives(whole / 2, {2}, {3, -3}));
  const SymbolVar precise = input(HostTensorND::of<double>({}, {1}));
  EXPECT_EQ(value_of(precise * 0.1).ptr<double>()[0], 0.1);
}

TEST_F(Arithmetic, NamedFunctionsAreWhatTheySay) {
  const SymbolVar x = input({}, {-0.5});
  EXPECT_TRUE(gives(opr::sqrt(opr::abs(x)), {}, {std::sqrt(0.5)}));
  EXPECT_TRUE(gives(opr::log(opr::exp(x) + 1), {}, {std::log(std::exp(-0.5) + 1)}));
  EXPECT_TRUE(gives(opr::sin(x) / opr::cos(x), {}, {std::tan(-0.5)}));
  EXPECT_TRUE(gives(opr::tanh(x), {}, {std::tanh(-0.5)}));
  EXPECT_TRUE(gives(opr::sigmoid(x), {}, {1 / (1 + std::exp(0.5))}));
  EXPECT_TRUE(gives(opr::relu(x) + opr::clip(x, -0.25, 1), {}, {-0.25}));
}

TEST_F(Arithmetic, EqualExpressionsAreOneNode) {
  const SymbolVar x = declared({2});
  EXPECT_TRUE(x * 2 + 1 == x * 2 + 1);
  EXPECT_FALSE(x * 2 == x * 3);
  EXPECT_FALSE(x + 0.0 == x + -0.0);
}

}  // namespace
}  // namespace graft::test
