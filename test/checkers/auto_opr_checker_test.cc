#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

#include <cmath>

#include "graft/testing.h"

namespace graft {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using Checker = AutoOprChecker<1, 1>;

enum class Fault : uint8_t {
  None,
  Forward,
  NotANumber,
  UnwrittenElement,
  Gradient,
  GradientIgnoresItsSeed,
  FastKernel,
  StaleSize,
  RefusesFloat64,
  MisreadsFloat64,
};

struct ScaleParam {
  float factor = 1;
  // Not among the fields, so saving loses it.
  float shift = 0;
  int fault = 0;
  // The fault of the node that the gradient rule makes.
  int next_fault = 0;
  int64_t first_size = 0;

  void fields(auto&& field) {
    field("factor", factor);
    field("fault", fault);
    field("next_fault", next_fault);
    field("first_size", first_size);
  }
};

// x * factor + shift, with a fault of the test's choice.
class Scale final : public OperatorOf<Scale, ScaleParam> {
 public:
  static constexpr Signature signature{"test.Scale", "x", "Scales, perhaps wrongly."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const Param& param) { return insert({x}, param, {}).output(); }

 private:
  bool has(Fault fault) const { return param().fault == static_cast<int>(fault); }

  std::vector<TensorType> infer(const Inference& inputs) const override {
    GRAFT_CHECK(!has(Fault::RefusesFloat64) || inputs.dtype(0) == DType::Float32, "float32 only");
    return {inputs.type(0)};
  }

  template <class T>
  void compute(const T* x, T* y, size_t size) const {
    if (has(Fault::StaleSize)) size = std::min<size_t>(size, param().first_size);
    for (size_t i = has(Fault::UnwrittenElement) ? 1 : 0; i < size; ++i) {
      y[i] = x[i] * param().factor + param().shift;
    }
    if (size > 4 && (has(Fault::Forward) || has(Fault::FastKernel))) y[4] += 0.01;
    if (has(Fault::NotANumber)) y[0] = NAN;
  }

  Implementation bind(const Binder& binder) const override {
    const size_t size = binder.output().total_nr_elems();
    const bool is_wide = binder.output().dtype == DType::Float64 && !has(Fault::MisreadsFloat64);
    return dnn::Kernel{.run = [=, this](const dnn::KernelArgs& args) {
      if (is_wide) return compute(args.input<double>(0), args.output<double>(0), size);
      compute(args.input<float>(0), args.output<float>(0), size);
    }};
  }

  SymbolVarArray decompose(const SymbolVarArray& inputs) const override {
    if (!has(Fault::FastKernel)) return {};
    return {inputs[0] * param().factor};
  }

  std::optional<SymbolVar> grad(const GradQuery& query) const override {
    const float factor = param().factor * (has(Fault::Gradient) ? 1.01F : 1);
    const SymbolVar seed = query.output_grad();
    return make(has(Fault::GradientIgnoresItsSeed) ? seed * 0 + 1 : seed,
                {.factor = factor, .fault = param().next_fault});
  }
};

GRAFT_REGISTER_OPERATOR(Scale);

// The messages of the failures that `action` reports.
std::string failures_of(const std::function<void()>& action) {
  testing::TestPartResultArray results;
  {
    const testing::ScopedFakeTestPartResultReporter reporter(&results);
    action();
  }
  std::string messages;
  for (int i = 0; i < results.size(); ++i) messages += results.GetTestPartResult(i).message();
  return messages;
}

Checker::FwdNumeric each_element(const std::function<double(double)>& function) {
  return [=](Checker::NumOutArray& out, const Checker::NumInpArray& in) {
    std::vector<double> values = in[0]->to_vector<double>();
    for (double& value : values) value = function(value);
    out[0] = HostTensorND::of(in[0]->shape(), values).astype(out[0].dtype());
  };
}

Checker::GraphMaker applying(const std::function<SymbolVar(SymbolVar)>& function) {
  return [=](const Checker::SymInpArray& in) { return Checker::SymOutArray{function(in[0])}; };
}

void run_three(Checker& checker, const Checker::RunOptions& options = {}) {
  checker.run({TensorShape{2, 3}}, options).run({TensorShape{9}}, options);
  checker.run({TensorShape{}}, options);
}

std::string check_scale(ScaleParam param, const Checker::RunOptions& options = {}) {
  param.factor = 3;
  param.first_size = 6;
  return failures_of([&] {
    Checker checker{applying([&](SymbolVar x) { return Scale::make(x, param); }),
                    each_element([&](double x) { return 3 * x + param.shift; })};
    run_three(checker, options);
  });
}

std::string check_scale(Fault fault) { return check_scale({.fault = static_cast<int>(fault)}); }

TEST(AutoOprChecker, PassesARightOperatorAndRecordsIt) {
  EXPECT_EQ(check_scale({}, {.second_derivatives = true}), "");
  EXPECT_TRUE(detail::checked_operators().contains("test.Scale"));
}

TEST(AutoOprChecker, DoesNotRecordWhatOnlyItsOwnLossUses) {
  EXPECT_EQ(check_scale(Fault::None), "");
  EXPECT_FALSE(detail::checked_operators().contains("Reduce"));
}

TEST(AutoOprChecker, CatchesAWrongForwardAndSaysWhere) {
  EXPECT_THAT(check_scale(Fault::Forward),
              ContainsRegex(R"(run 1 on the shapes \[\[2, 3\]\]: output 0 differs from the )"
                            R"(reference: at index \[1, 1\] expected -?[0-9.]+, got -?[0-9.]+)"));
}

TEST(AutoOprChecker, CatchesNotANumberAndElementsThatAreNeverWritten) {
  EXPECT_THAT(check_scale(Fault::NotANumber), ContainsRegex("got -?nan"));
  EXPECT_THAT(check_scale(Fault::UnwrittenElement), ContainsRegex("got -?nan"));
}

TEST(AutoOprChecker, TakesNonFiniteOutputsOnlyWhenToldTo) {
  const auto check = [](const Checker::RunOptions& options) {
    return failures_of([&] {
      const ScaleParam overflowing{.factor = INFINITY};
      Checker checker{applying([&](SymbolVar x) { return Scale::make(x, overflowing); }),
                      each_element([](double x) { return x * INFINITY; })};
      run_three(checker.disable_grad_check(), options);
    });
  };
  EXPECT_THAT(check({}), ContainsRegex("inf; set allow_non_finite"));
  EXPECT_EQ(check({.allow_non_finite = true}), "");
}

TEST(AutoOprChecker, CatchesAWrongShape) {
  EXPECT_THAT(failures_of([] {
                Checker{applying([](SymbolVar x) { return x.flatten(); }),
                        each_element(std::identity())}
                    .run({TensorShape{2, 3}});
              }),
              HasSubstr("expected float32[2, 3], got float32[6]"));
}

TEST(AutoOprChecker, CatchesAWrongGradientAndSaysWhere) {
  for (const Fault fault : {Fault::Gradient, Fault::GradientIgnoresItsSeed}) {
    EXPECT_THAT(check_scale(fault),
                ContainsRegex(R"(the gradient for input 0 differs from central differences: at )"
                              R"(index \[., .\] expected -?[0-9.]+, got -?[0-9.]+)"));
  }
}

TEST(AutoOprChecker, CatchesAWrongSecondDerivativeWhenAsked) {
  const ScaleParam param{.next_fault = static_cast<int>(Fault::Gradient)};
  EXPECT_EQ(check_scale(param), "");
  EXPECT_THAT(check_scale(param, {.second_derivatives = true}),
              HasSubstr("the second derivative for the weights of output 0 differs"));
}

TEST(AutoOprChecker, CatchesAParameterLostInSaving) {
  EXPECT_THAT(check_scale({.shift = 0.5}), HasSubstr("output 0 changes after a dump and load"));
}

TEST(AutoOprChecker, CatchesAFaultThatOnlyOptimizedGraphsHave) {
  EXPECT_THAT(check_scale(Fault::FastKernel), HasSubstr("output 0 changes when optimized"));
}

TEST(AutoOprChecker, CatchesAFunctionThatKeepsToItsFirstShapes) {
  EXPECT_THAT(check_scale(Fault::StaleSize),
              HasSubstr("run 2 on the shapes [[9]] with the functions of the run before"));
}

TEST(AutoOprChecker, BuildsAfreshOnEverySecondRun) {
  std::vector<std::string> built_for;
  Checker checker{applying([&](SymbolVar x) {
                    built_for.push_back(x.shape().to_string());
                    return -x;
                  }),
                  each_element(std::negate())};
  for (int size = 1; size <= 5; ++size) checker.run({TensorShape{size}});
  EXPECT_THAT(built_for, testing::ElementsAre("[1]", "[3]", "[5]"));
}

TEST(AutoOprChecker, FailsWithFewerThanThreeRuns) {
  EXPECT_THAT(failures_of([] {
                Checker{applying(std::negate()), each_element(std::negate())}
                    .run({TensorShape{1}})
                    .run({TensorShape{2}});
              }),
              HasSubstr("expected at least 3 runs, got 2"));
}

TEST(AutoOprChecker, TakesDifferencesInFloat64) {
  // Float32 numbers near a million are 0.06 apart, so their differences would say nothing.
  Checker checker{applying([](SymbolVar x) { return x + 1e6; }),
                  each_element([](double x) { return x + 1e6; })};
  run_three(checker);
}

TEST(AutoOprChecker, FallsBackToFloat32ForOperatorsWithoutFloat64) {
  EXPECT_EQ(check_scale(Fault::RefusesFloat64), "");
  EXPECT_EQ(check_scale(Fault::MisreadsFloat64), "");
}

TEST(AutoOprChecker, LeavesOutWhatItIsToldTo) {
  using Pair = AutoOprChecker<2, 2>;
  const ScaleParam wrong{.fault = static_cast<int>(Fault::Gradient)};
  const auto check = [&](const std::function<void(Pair&)>& configure) {
    return failures_of([&] {
      Pair checker{[&](const Pair::SymInpArray& in) {
                     return Pair::SymOutArray{in[0], Scale::make(in[1], wrong)};
                   },
                   [](Pair::NumOutArray& out, const Pair::NumInpArray& in) { out[0] = *in[0]; }};
      configure(checker);
      for (int size = 1; size <= 3; ++size) checker.run({TensorShape{size}, TensorShape{8}});
    });
  };
  EXPECT_THAT(check([](Pair&) {}), HasSubstr("output 1 differs from the reference"));
  EXPECT_THAT(check([](Pair& c) { c.set_output_allow_check(1, false); }), HasSubstr("for input 1"));
  EXPECT_EQ(check([](Pair& c) { c.set_output_allow_check(1, false).disable_grad_check(); }), "");
  EXPECT_EQ(
      check([](Pair& c) { c.set_output_allow_check(1, false).set_input_allow_grad(1, false); }),
      "");
  EXPECT_EQ(
      check([](Pair& c) { c.set_output_allow_check(1, false).set_output_allow_grad(1, false); }),
      "");
}

TEST(AutoOprChecker, GivesInputsTheirTypesGeneratorsAndCoordinator) {
  using Pair = AutoOprChecker<2, 1, dtype::Int32>;
  Pair checker{[](const Pair::SymInpArray& in) {
                 return Pair::SymOutArray{in[0] - opr::Cast::make(in[1], DType::Int32)};
               },
               [](Pair::NumOutArray& out, const Pair::NumInpArray& in) {
                 out[0] = HostTensorND::full(in[0]->shape(), 7 - 2, DType::Int32);
                 EXPECT_EQ(in[1]->dtype(), DType::Int8);
               }};
  checker.set_input_dtype(1, dtype::Int8())
      .set_input_generator(0, [](HostTensorND& x) { std::fill_n(x.ptr<int32_t>(), x.size(), 7); })
      .set_input_coordinator(
          [](const Pair::NumInpArray& in) { *in[1] = HostTensorND::full({}, 2, DType::Int8); });
  for (int size = 1; size <= 3; ++size) checker.run({TensorShape{size}, TensorShape{size}});
}

TEST(AutoOprChecker, AllowsALongSumAnErrorInProportionToItsLength) {
  const auto check = [](size_t sum_length) {
    return failures_of([&] {
      Checker checker{applying([](SymbolVar x) { return x + 1e-4; }),
                      each_element(std::identity())};
      run_three(checker, {.sum_length = sum_length});
    });
  };
  EXPECT_THAT(check(100), HasSubstr("differs from the reference"));
  EXPECT_EQ(check(1000), "");
}

TEST(AutoOprChecker, PutsParametersBackAfterEachExecution) {
  Checker checker{applying([](SymbolVar x) {
                    return opr::AddUpdate::make(
                        opr::SharedDeviceTensor::make(x.graph(), HostTensorND::full({4}, 2)), x);
                  }),
                  each_element([](double x) { return x + 2; })};
  checker.disable_grad_check();
  for (int run = 0; run < 3; ++run) checker.run({TensorShape{4}});
}

double smallest_distance(std::vector<double> values) {
  std::ranges::sort(values);
  double smallest = INFINITY;
  for (size_t i = 1; i < values.size(); ++i)
    smallest = std::min(smallest, values[i] - values[i - 1]);
  return smallest;
}

TEST(InputGenerators, KeepTheirDistanceFromKinksAndTies) {
  Random random(1);
  HostTensorND tensor(TensorShape{1000});
  generators::away_from({0, 1}, 0.25)(tensor, random);
  for (const double value : tensor.to_vector<double>()) {
    ASSERT_GE(std::min(std::abs(value), std::abs(value - 1)), 0.25);
  }

  generators::distinct(0.05)(tensor, random);
  std::vector<double> values = tensor.to_vector<double>();
  EXPECT_FALSE(std::ranges::is_sorted(values));
  values.push_back(0);
  EXPECT_GE(smallest_distance(values), 0.05);

  const HostTensorND other = *HostTensorGenerator<>{0, 1, 1}({30});
  generators::by_type(tensor, random);
  generators::separate(tensor, other, 0.05);
  for (const double value : tensor.to_vector<double>()) {
    for (const double obstacle : other.to_vector<double>()) {
      ASSERT_GE(std::abs(value - obstacle), 0.0499);
    }
  }
}

}  // namespace
}  // namespace graft
