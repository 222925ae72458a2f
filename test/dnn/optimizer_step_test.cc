#include "graft/dnn/optimizer_step.h"

#include <gtest/gtest.h>

#include <cmath>

#include "graft/test/kernel_checker.h"

namespace graft {
namespace {

using Rule = dnn::OptimizerRule;

std::vector<HostTensorND> filled(const std::vector<double>& values) {
  std::vector<HostTensorND> tensors;
  for (const double value : values) tensors.push_back(HostTensorND::full({35}, value));
  return tensors;
}

// With a learning rate of 0.5, on the second step.
void expect_step(const dnn::OptimizerStep::Param& param, const std::vector<double>& before,
                 const std::vector<double>& after, double scale = 1, double loss = 0) {
  std::vector<HostTensorND> inputs = filled(before);
  inputs.insert(inputs.end(), {HostTensorND::full({}, 0.5), HostTensorND::full({}, 2, DType::Int64),
                               HostTensorND::full({}, scale), HostTensorND::full({}, loss)});
  KernelChecker::of<dnn::OptimizerStep>(param)
      .set_tolerance({.mixed = 1e-6})
      .run_known(inputs, filled(after));
}

TEST(OptimizerStepKernel, EveryAlgorithmAgrees) {
  for (const dnn::OptimizerStep::Param& param :
       {dnn::OptimizerStep::Param{.weight_decay = 0.1},
        {.momentum = 0.9},
        {.momentum = 0.8, .nesterov = true, .weight_decay = 0.1},
        {.rule = Rule::Adam, .weight_decay = 0.1},
        {.rule = Rule::AdamW, .weight_decay = 0.1}}) {
    const size_t count = 1 + param.nr_states();
    auto checker = KernelChecker::of<dnn::OptimizerStep>(param);
    checker.set_tolerance({.mixed = 1e-5}).expect_algorithms({"simd"});
    checker.set_generator(count + 2, generators::uniform(1, 50));
    if (count == 3) checker.set_generator(2, generators::uniform(0.1, 2));
    for (const TensorShape& shape : {TensorShape{}, {3, 37}, {7, 10001}}) {
      std::vector<TensorLayout> inputs(count + 1, shape);
      inputs.resize(count + 5, TensorShape{});
      inputs[count + 2].dtype = DType::Int64;
      checker.run(inputs, std::vector<TensorLayout>(count, shape));
    }
  }
}

TEST(OptimizerStepKernel, SgdScalesTheGradientAndThenAddsTheDecay) {
  expect_step({.weight_decay = 0.25}, {8, 3}, {8 - 0.5 * (6 + 2)}, 2);
  expect_step({.momentum = 0.5}, {8, 4, 3}, {8 - 0.5 * 5, 5});
  expect_step({.momentum = 0.5, .nesterov = true}, {8, 4, 3}, {8 - 0.5 * (3 + 2.5), 5});
}

TEST(OptimizerStepKernel, AdamCorrectsItsMomentsAndAdamWShrinksTheWeight) {
  // Both see a gradient of 4. The corrected moments are 3 / 0.75 and 12 / 0.75.
  dnn::OptimizerStep::Param param{
      .rule = Rule::Adam, .beta1 = 0.5, .beta2 = 0.5, .epsilon = 1, .weight_decay = 0.25};
  expect_step(param, {8, 2, 8, 2}, {8 - 0.5 * 4 / (4 + 1), 3, 12});
  param.rule = Rule::AdamW;
  expect_step(param, {8, 2, 8, 4}, {7 - 0.5 * 4 / (4 + 1), 3, 12});
}

TEST(OptimizerStepKernel, ChangesNothingUnlessTheScaleAndTheLossAreFinite) {
  expect_step({.momentum = 0.5}, {8, 4, NAN}, {8, 4}, 1, INFINITY);
  expect_step({.rule = Rule::AdamW, .weight_decay = 1}, {8, 4, 2, 1}, {8, 4, 2}, NAN);
}

}  // namespace
}  // namespace graft
