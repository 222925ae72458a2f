// Fourier transforms, determinants, random numbers and quantization.
#include <cmath>
#include <complex>
#include <numbers>

#include "graft/graph/tensor_generator.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/determinant.h"
#include "graft/opr/fourier.h"
#include "graft/opr/grad.h"
#include "graft/opr/integer_products.h"
#include "graft/opr/io.h"
#include "graft/opr/keyed_random.h"
#include "graft/opr/quantize.h"
#include "graft/opr/random.h"
#include "graft/opr/reduce.h"
#include "graft/test/operator_coverage.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

const Exemptions numeric_exemptions = {
    without_gradient("IntegerMatrixMul", "takes integers"),
    without_gradient("KeyedRandom", "takes integers"),
    without_gradient("Quantize", "gives integers"),
    without_gradient("RandomTensor", "takes sizes"),
    without_export("KeyedRandom", "ONNX's random numbers take no key"),
};

using namespace opr;
using Shapes = std::array<TensorShape, 1>;
using Numeric = GraphTest;

TEST(Fourier, GivesTheDefiningSumAtCompositeAndPrimeLengths) {
  for (const bool inverse : {false, true}) {
    const auto reference = [&](Numbers in) {
      return Array(in[0].shape, [&](const Index& i) {
        const int64_t n = in[0].shape[1];
        const double step = (inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(n);
        std::complex<double> sum;
        for (int64_t k = 0; k < n; ++k) {
          sum += std::complex(in[0][{i[0], k, 0}], in[0][{i[0], k, 1}]) *
                 std::polar(1.0, step * static_cast<double>(k * i[1]));
        }
        return i[2] == 0 ? sum.real() : sum.imag();
      });
    };
    auto checker = check<1>([&](Vars in) { return Fourier::make(in[0], {inverse}); }, reference);
    for (const int n : {1, 8, 45, 67, 0}) checker.run(Shapes{{{2, n, 2}}});
  }
}

TEST(Determinant, FollowsTheRuleOfSarrus) {
  const auto reference = [](Numbers in) {
    return Array({in[0].shape[0]}, [&](const Index& i) {
      const auto at = [&](int row, int column) { return in[0][{i[0], row, column % 3}]; };
      double sum = 0;
      for (int k = 0; k < 3; ++k)
        sum += at(0, k) * (at(1, k + 1) * at(2, k + 2) - at(1, k + 2) * at(2, k + 1));
      return sum;
    });
  };
  check<1>([](Vars in) { return Determinant::make(in[0]); }, reference)
      .run(Shapes{{{1, 3, 3}}}, twice)
      .run(Shapes{{{6, 3, 3}}})
      .run(Shapes{{{0, 3, 3}}});
}

TEST_F(Numeric, ASingularMatrixHasAGradient) {
  const SymbolVar x = input({2, 2}, {0, 2, 0, 3});
  EXPECT_TRUE(gives(grad(Determinant::make(x), x), {2, 2}, {3, 0, -2, 0}));
}

TEST(BitCast, KeepsTheBits) {
  auto checker = check<1>(
      [](Vars in) { return BitCast::make(in[0], DType::Uint8); },
      [](Numbers in) {
        return Array(in[0].shape, [&](const Index& i) { return std::fmod(in[0][i] + 256, 256); });
      });
  checker.set_input_dtype(0, DType::Int8).disable_grad_check();
  for (const int size : {1, 9, 0}) checker.run(Shapes{{{size}}});
}

TEST(RandomTensor, HasTheMomentsOfItsDistribution) {
  for (const bool normal : {false, true}) {
    const auto build = [&](Vars in) {
      const SymbolVar draws = RandomTensor::make(in[0].symshape(), {normal, 7});
      const auto sixths = [](SymbolVar x) {
        return Elemwise::make({reduce_mean(x) * 6}, Elemwise::Mode::Round);
      };
      return SymbolVarArray{sixths(draws), sixths(draws * draws)};
    };
    const auto reference = [&](Numbers) {
      return Arrays{Array({}, [&](const Index&) { return normal ? 0 : 3; }),
                    Array({}, [&](const Index&) { return normal ? 6 : 2; })};
    };
    auto checker = check_all<1, 2>(build, reference);
    checker.disable_grad_check();
    for (const int rows : {60, 70, 80}) checker.run(Shapes{{{rows, 100}}});
  }
}

TEST_F(Numeric, UniformNumbersAreThoseOfNumPy) {
  EXPECT_TRUE(
      gives(RandomTensor::make(list({3}), {.seed = 0}), {3}, {0.5488135, 0.7151894, 0.6027634}));
  EXPECT_TRUE(gives(RandomTensor::make(list({3}), {.normal = true, .seed = 0}), {3},
                    {1.7640524, 0.4001572, 0.978738}));
}

TEST(KeyedRandom, GivesSplitMixFromTheKeysRowOn) {
  const auto build = [](Vars in) {
    return KeyedRandom::make(integers(in[0].graph(), {42, 2}), in[0].symshape(), {.stream = 1});
  };
  const auto reference = [](Numbers in) {
    Random seeds(42);
    seeds.bits();
    Random stream(seeds.bits());
    for (int64_t skipped = 0; skipped < 2 * in[0].shape[1]; ++skipped) stream.bits();
    return Array(in[0].shape, [&](const Index&) { return std::ldexp(stream.bits() >> 40, -24); });
  };
  auto checker = check<1>(build, reference);
  checker.disable_grad_check();
  for (const int rows : {1, 0, 300}) checker.run(Shapes{{{rows, 37}}});
}

TEST_F(Numeric, KeyedNormalNumbersHaveTheirMoments) {
  const SymbolVar draws = KeyedRandom::make(list({5, 0}), list({100, 100}), {.normal = true});
  const auto tenths = [](SymbolVar x) {
    return Elemwise::make({reduce_mean(x) * 10}, Elemwise::Mode::Round);
  };
  EXPECT_TRUE(gives(tenths(draws), {}, {0}));
  EXPECT_TRUE(gives(tenths(draws * draws), {}, {10}));
}

TEST(Dropout, ChangesNothingOutsideTraining) {
  auto checker = check<1>([](Vars in) { return Dropout::make(in[0], in[0].make_scalar(0.5))[0]; },
                          [](Numbers in) { return in[0]; });
  for (const int size : {1, 9, 0}) checker.run(Shapes{{{size}}});
}

// Of the numbers above, only the first is below the ratio.
TEST_F(Numeric, DropoutScalesWhatItKeepsAndItsGradient) {
  const SymbolVar x = input({3}, {1, 2, 3});
  const SymbolVar y = Dropout::make(x, x.make_scalar(0.6), {.training = true})[0];
  EXPECT_TRUE(gives(y, {3}, {0, 5, 7.5}));
  EXPECT_TRUE(gives(grad(reduce_sum(y), x), {3}, {0, 2.5, 2.5}));
}

// One scale, one for each place on the middle or the last axis, and one for each block.
struct Scaling {
  Quantize::Param param;
  TensorShape scales;

  double at(const Array& values, const Index& i) const {
    if (param.block_size > 0) return values[with(i, 1, i[1] / param.block_size)];
    return values[{i[normalize_axis(param.axis, 3)]}];
  }
};
const Scaling scalings[] = {{{}, {}}, {{1}, {5}}, {{-1}, {19}}, {{1, 2}, {2, 3, 19}}};

template <class Op>
void check_scaling(DType input, double (*formula)(double x, double scale, double zero)) {
  for (const Scaling& scaling : scalings) {
    auto checker =
        check<3>([&](Vars in) { return Op::make(in[0], in[1], in[2], scaling.param); },
                 [&](Numbers in) {
                   return Array(in[0].shape, [&](const Index& i) {
                     return formula(in[0][i], scaling.at(in[1], i), scaling.at(in[2], i));
                   });
                 });
    checker.set_input_dtype(0, input)
        .set_input_dtype(2, DType::Int8)
        .set_input_generator(1, generators::uniform(0.01, 0.03));
    if (is_floating(input)) checker.disable_grad_check();
    for (int i = 0; i < 3; ++i)
      checker.run({TensorShape{2, 5, 19}, scaling.scales, scaling.scales}, {.numdiff_eps = 1});
  }
}

TEST(Quantize, RoundsAndSaturates) {
  check_scaling<Quantize>(DType::Float32, [](double x, double scale, double zero) {
    return std::clamp(std::nearbyint(static_cast<float>(x / scale)) + zero, -128.0, 127.0);
  });
}

TEST(Dequantize, ScalesTheDistanceFromTheZeroPoint) {
  check_scaling<Dequantize>(DType::Int8,
                            [](double x, double scale, double zero) { return (x - zero) * scale; });
}

TEST_F(Numeric, QuantizeTakesTiesToEvenAndWildValuesToTheLimits) {
  const SymbolVar x = input({6}, {0.5, 1.5, -2.5, 1e30F, -INFINITY, NAN});
  EXPECT_TRUE(gives(Quantize::make(x, x.make_scalar(1), scalar(graph(), 5, DType::Uint8)), {6},
                    {5, 7, 3, 255, 0, 0}));
}

TEST_F(Numeric, QuantizeCanTakeTiesUpward) {
  const SymbolVar x = input({6}, {0.5, 1.5, -2.5, -1.5, 0.49999997F, 250.5});
  EXPECT_TRUE(gives(Quantize::make(x, x.make_scalar(1), scalar(graph(), 5, DType::Uint8),
                                   {.rounding = dnn::Rounding::Upward}),
                    {6}, {6, 7, 3, 4, 5, 255}));
}

TEST(IntegerMatrixMul, SubtractsTheZeroPoints) {
  const auto reference = [](Numbers in) {
    return Array(with(in[0].shape, -1, in[1].shape[1]), [&](const Index& i) {
      double sum = 0;
      for (int64_t k = 0; k < in[1].shape[0]; ++k) {
        sum += (in[0][with(i, -1, k)] - in[2][i]) * (in[1][{k, i[i.ndim - 1]}] - in[3][i]);
      }
      return sum;
    });
  };
  auto checker = check<4>(
      [](Vars in) { return IntegerMatrixMul::make(in[0], in[1], in[2], in[3]); }, reference);
  for (size_t i = 0; i < 4; ++i)
    checker.set_input_dtype(i, i % 2 == 0 ? DType::Uint8 : DType::Int8);
  checker.disable_grad_check()
      .run({TensorShape{2, 3, 5}, TensorShape{5, 4}, TensorShape{}, TensorShape{4}})
      .run({TensorShape{300}, TensorShape{300, 2}, TensorShape{1}, TensorShape{}})
      .run({TensorShape{2, 0}, TensorShape{0, 2}, TensorShape{}, TensorShape{}});
}

}  // namespace
}  // namespace graft::test
