#include "graft/dnn/elemwise.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <set>

#include "graft/dnn/elemwise_table.h"
#include "graft/dnn/error.h"
#include "graft/test/kernel_checker.h"
#include "test/dnn/random_layout.h"

namespace graft {
namespace {

using Mode = dnn::Elemwise::Mode;
using enum dnn::Elemwise::Mode;
using std::numbers::e;
using std::numbers::ln2;
using std::numbers::pi;

KernelChecker checker_for(Mode mode, const Tolerance& tolerance = {}) {
  return KernelChecker::of<dnn::Elemwise>({mode, 0.25F, 0.5F})
      .set_tolerance(tolerance)
      .expect_algorithms({"tiled"});
}

std::vector<Mode> all_modes() {
  std::vector<Mode> modes(dnn::Elemwise::nr_modes);
  for (size_t i = 0; i < modes.size(); ++i) modes[i] = static_cast<Mode>(i);
  return modes;
}

DType input_type(Mode mode, size_t input, DType dtype) {
  return mode == Where && input == 0 ? DType::Bool : dtype;
}

void run_on(KernelChecker& checker, Mode mode, const TensorShape& shape, DType dtype) {
  std::vector<TensorLayout> inputs;
  for (int i = 0; i < info(mode).arity; ++i) inputs.emplace_back(shape, input_type(mode, i, dtype));
  checker.run(inputs, {{shape, info(mode).returns_bool ? DType::Bool : dtype}});
}

struct Known {
  Mode mode;
  std::vector<std::vector<double>> inputs;
  std::vector<double> expected;
};

void expect_known(const Known& known, DType dtype) {
  SCOPED_TRACE(cat(known.mode));
  std::vector<HostTensorND> inputs;
  for (const std::vector<double>& values : known.inputs) {
    inputs.push_back(list<double>(values).astype(input_type(known.mode, inputs.size(), dtype)));
  }
  const DType result = info(known.mode).returns_bool ? DType::Bool : dtype;
  checker_for(known.mode, {.relative = 2e-6})
      .run_known(inputs, {list<double>(known.expected).astype(result)});
}

// With alpha 0.25 and beta 0.5.
const std::vector<Known> on_floats = {
    {Abs, {{-2, 3}}, {2, 3}},
    {Negate, {{-2, 3}}, {2, -3}},
    {Sign, {{-2, 0, 3, NAN}}, {-1, 0, 1, NAN}},
    {Reciprocal, {{-4, 0}}, {-0.25, INFINITY}},
    {Sqrt, {{9, -1}}, {3, NAN}},
    {Exp, {{1, -INFINITY}}, {e, 0}},
    {Expm1, {{ln2, 1e-20}}, {1, 1e-20}},
    {Log, {{e, 0, -1}}, {1, -INFINITY, NAN}},
    {Log1p, {{1, 1e-20}}, {ln2, 1e-20}},
    {Sin, {{pi / 6}}, {0.5}},
    {Cos, {{pi / 3}}, {0.5}},
    {Tan, {{pi / 4}}, {1}},
    {Asin, {{0.5}}, {pi / 6}},
    {Acos, {{0.5}}, {pi / 3}},
    {Atan, {{1}}, {pi / 4}},
    {Sinh, {{ln2}}, {0.75}},
    {Cosh, {{ln2}}, {1.25}},
    {Tanh, {{ln2, -100}}, {0.6, -1}},
    {Asinh, {{0.75}}, {ln2}},
    {Acosh, {{1.25}}, {ln2}},
    {Atanh, {{0.6}}, {ln2}},
    {Erf, {{0.5, -1}}, {0.5204998778, -0.8427007929}},
    {Floor, {{-1.5, 1.5}}, {-2, 1}},
    {Ceil, {{-1.5, 1.5}}, {-1, 2}},
    {Round, {{0.5, 1.5, 2.5, -2.5, 2.6}}, {0, 2, 2, -2, 3}},
    {Relu, {{-1, 2, NAN}}, {0, 2, NAN}},
    {Clip, {{0, 0.375, 1, NAN}}, {0.25, 0.375, 0.5, NAN}},
    {LeakyRelu, {{-2, 2}}, {-0.5, 2}},
    {Sigmoid, {{0, ln2, 1000, -1000}}, {0.5, 2.0 / 3, 1, 0}},
    {HardSigmoid, {{-3, 1, 3}}, {0, 0.75, 1}},
    {HardSwish, {{-3, -1, 3}}, {0, -0.25, 3}},
    {Silu, {{ln2}}, {ln2 * 2 / 3}},
    {Gelu, {{1, -1}}, {0.8413447461, -0.1586552539}},
    {GeluTanh, {{1, -1}}, {0.8411919906, -0.1588080094}},
    {Softplus, {{0, 100, 1000, -30}}, {ln2, 100, 1000, 9.357622969e-14}},
    {Elu, {{-ln2, 2, -1e-10}}, {-0.125, 2, -0.25e-10}},
    {IsNan, {{NAN, INFINITY, 0}}, {1, 0, 0}},
    {IsInf, {{NAN, -INFINITY, 0}}, {0, 1, 0}},
    {Add, {{1}, {2}}, {3}},
    {Sub, {{1}, {2}}, {-1}},
    {Mul, {{3}, {2}}, {6}},
    {Div, {{1, 1, 0}, {2, 0, 0}}, {0.5, INFINITY, NAN}},
    {Mod, {{-4.5, 4.5}, {2, -2}}, {1.5, -1.5}},
    {Fmod, {{-4.5, 4.5}, {2, -2}}, {-0.5, 0.5}},
    {Pow, {{2, -2, 9, -1}, {-1, 3, 0.5, 0.5}}, {0.5, -8, 3, NAN}},
    {Max, {{1, NAN, 1}, {2, 1, NAN}}, {2, NAN, NAN}},
    {Min, {{1, NAN, 1}, {2, 1, NAN}}, {1, NAN, NAN}},
    {Prelu, {{-2, 2}, {3, 3}}, {-6, 2}},
    {Atan2, {{1}, {-1}}, {3 * pi / 4}},
    {Equal, {{1, 1, NAN}, {1, 2, NAN}}, {1, 0, 0}},
    {NotEqual, {{1, 1, NAN}, {1, 2, NAN}}, {0, 1, 1}},
    {Less, {{1, 1, NAN}, {1, 2, 2}}, {0, 1, 0}},
    {LessEqual, {{1, 3, NAN}, {1, 2, 2}}, {1, 0, 0}},
    {SwitchGt0, {{1, 0, -1}, {5, 6, 7}}, {5, 0, 0}},
    {Where, {{1, 0}, {2, NAN}, {NAN, 5}}, {2, 5}},
    {MulAdd, {{2}, {3}, {4}}, {10}},
};

const std::vector<Known> on_signed_integers = {
    {Abs, {{-2, 3}}, {2, 3}},
    {Sign, {{-2, 0, 3}}, {-1, 0, 1}},
    {Not, {{0, 5}}, {-1, -6}},
    {Div, {{7, -7, 7}, {2, 2, -1}}, {3, -3, -7}},
    {Mod, {{-7, 7, 6}, {3, -3, -3}}, {2, -2, 0}},
    {Fmod, {{-7, 7}, {3, -3}}, {-1, 1}},
    {Pow, {{3, 2, -1, 0}, {4, -1, -3, 0}}, {81, 0, -1, 1}},
    {And, {{12}, {10}}, {8}},
    {Or, {{12}, {10}}, {14}},
    {Xor, {{12}, {10}}, {6}},
    {ShiftLeft, {{3, 1, 1}, {2, 64, -1}}, {12, 0, 0}},
    {ShiftRight, {{-8, -8, 8, 8}, {1, 100, 100, -1}}, {-4, -1, 0, 0}},
};

TEST(ElemwiseKernel, EveryModeGivesKnownValues) {
  std::set<Mode> covered;
  for (const Known& known : on_floats) {
    covered.insert(known.mode);
    for (const DType dtype : {DType::Float32, DType::Float64}) expect_known(known, dtype);
  }
  for (const Known& known : on_signed_integers) {
    covered.insert(known.mode);
    for (const DType dtype : {DType::Int8, DType::Int64}) expect_known(known, dtype);
  }
  EXPECT_EQ(covered.size(), dnn::Elemwise::nr_modes);
}

TEST(ElemwiseKernel, BitwiseModesAreLogicalOnBool) {
  expect_known({Not, {{0, 1}}, {1, 0}}, DType::Bool);
  expect_known({Xor, {{0, 1, 1}, {1, 1, 0}}, {1, 0, 1}}, DType::Bool);
}

TEST(ElemwiseKernel, IntegersWrapAndNeverTrap) {
  expect_known({Add, {{200}, {100}}, {44}}, DType::Uint8);
  expect_known({Negate, {{-128}}, {-128}}, DType::Int8);
  const std::vector<HostTensorND> lowest = {list<int64_t>({INT64_MIN}), list<int64_t>({-1})};
  checker_for(Div).run_known(lowest, {lowest[0]});
  checker_for(Mod).run_known(lowest, {list<int64_t>({0})});
  checker_for(Less).run_known({list<uint64_t>({1}), list<uint64_t>({UINT64_MAX})},
                              {list<bool>({true})});
}

TEST(ElemwiseKernel, IntegerDivisionByZeroIsAnError) {
  for (const Mode mode : {Div, Mod, Fmod}) {
    EXPECT_THROW(expect_known({mode, {{1}, {0}}, {0}}, DType::Int32), Error);
  }
  EXPECT_THROW(expect_known({Pow, {{0}, {-1}}, {0}}, DType::Int32), Error);
}

TEST(ElemwiseKernel, EveryModeAgreesWithTheReferenceOnEveryType) {
  for (const Mode mode : all_modes()) {
    SCOPED_TRACE(cat(mode));
    for (const DType dtype : all_dtypes()) {
      if (!info(mode).accepts(dtype)) continue;
      auto checker = checker_for(mode, {.mixed = is_half(dtype) ? 0x1p-7 : 2e-6});
      if (is_integer(dtype)) {
        checker.set_generator(1, [](HostTensorND& x, Random& r) { r.fill_uniform(x, 1, 9); });
      }
      run_on(checker, mode, {dtype == DType::Float32 ? 1037 : 21}, dtype);
    }
  }
}

TEST(ElemwiseKernel, ExtremeValuesAgreeWithTheReference) {
  const std::vector<float> extremes = {NAN, INFINITY, -INFINITY,   0,    -0.0F, 1,
                                       -1,  1e-30F,   30,          -30,  88,    -88,
                                       100, -100,     0x1p23F + 1, 3e9F, -1e30F};
  for (const Mode mode : all_modes()) {
    if (!info(mode).accepts(DType::Float32) || info(mode).arity == 3) continue;
    SCOPED_TRACE(cat(mode));
    auto checker = checker_for(mode, {.absolute = 1e-8, .relative = 2e-6});
    for (const size_t input : {0, 1}) {
      checker.set_generator(input, [&, input](HostTensorND& x, Random& /*random*/) {
        const size_t n = extremes.size();
        for (size_t i = 0; i < x.size(); ++i)
          x.ptr<float>()[i] = extremes[input == 0 ? i % n : i / n];
      });
    }
    run_on(checker, mode, {extremes.size(), extremes.size()}, DType::Float32);
  }
}

TEST(ElemwiseKernel, OneExponentServesEveryElement) {
  const HostTensorND x = list({-2, 4, NAN});
  checker_for(Pow)
      .run_known({x, list({2})}, {list({4, 16, NAN})})
      .run_known({x, list({3})}, {list({-8, 64, NAN})})
      .run_known({x, list({0})}, {list({1, 1, 1})});
}

TEST(ElemwiseKernel, BroadcastsByNumpysRules) {
  checker_for(Sub).run_known({HostTensorND::of<float>({2, 1}, {10, 20}), list({1, 2, 3})},
                             {HostTensorND::of<float>({2, 3}, {9, 8, 7, 19, 18, 17})});
}

TEST(ElemwiseKernel, PerChannelOperandsWorkInBothLayouts) {
  const std::vector<std::pair<TensorShape, TensorShape>> cases = {{{2, 19, 7, 7}, {19, 1, 1}},
                                                                  {{1, 5, 90, 91}, {5, 1, 1}},
                                                                  {{2, 70, 81, 3}, {3}},
                                                                  {{2, 9, 9, 250}, {2, 1, 1, 250}},
                                                                  {{9000, 2}, {9000, 1}},
                                                                  {{40001}, {}},
                                                                  {{}, {}}};
  for (const auto& [image, channels] : cases) {
    checker_for(Sub).run({image, channels}, {image}).run({channels, image}, {image});
  }
}

TEST(ElemwiseKernel, RandomBroadcastsAndStridesAgreeWithTheReference) {
  Random random(11);
  for (int round = 0; round < 150; ++round) {
    const Mode mode = pick<Mode>(random, {Negate, Sub, Less, Where});
    const DType dtype = any_element_size(random);
    const TensorShape shape = ragged_shape(random);
    std::vector<TensorLayout> inputs;
    for (int i = 0; i < info(mode).arity; ++i) {
      const TensorShape own = random.integer(0, 2) == 0 ? shape : with_unit_axes(random, shape);
      const DType type = input_type(mode, i, dtype);
      inputs.push_back(random.integer(0, 2) == 0 ? scrambled(random, own, type)
                                                 : TensorLayout(own, type));
    }
    checker_for(mode).run(inputs, {{shape, mode == Less ? DType::Bool : dtype}});
  }
}

TEST(ElemwiseKernel, RefusesATypeThatTheModeDoesNotTake) {
  const TensorLayout integers({3}, DType::Int32);
  EXPECT_THROW(dnn::make_kernel<dnn::Elemwise>({Exp}, {{integers}, {integers}}), UnsupportedError);
}

TEST(ElemwiseKernel, ActivationsAndModesCorrespond) {
  for (size_t i = 1; i < enum_names(dnn::Activation{}).size(); ++i) {
    const auto activation = static_cast<dnn::Activation>(i);
    EXPECT_EQ(cat(mode_of(activation)), cat(activation));
    EXPECT_EQ(as_activation(mode_of(activation)), activation);
  }
  EXPECT_FALSE(as_activation(Exp));
  EXPECT_THROW(mode_of(dnn::Activation::Identity), Error);
}

}  // namespace
}  // namespace graft
