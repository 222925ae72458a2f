#include "graft/dnn/elemwise_chain.h"

#include <gtest/gtest.h>

#include "graft/dnn/elemwise_table.h"
#include "graft/dnn/error.h"
#include "graft/test/kernel_checker.h"

namespace graft {
namespace {

using Chain = dnn::ElemwiseChain;
using enum dnn::Elemwise::Mode;

// Comparisons get only inputs, since one rounding more would turn those of results.
class RandomChain {
 public:
  explicit RandomChain(uint64_t seed) : random_(seed) {
    const std::array<TensorShape, 7> shapes = {TensorShape{}, {1037},        {3, 700},    {40, 130},
                                               {2, 9, 11, 7}, {5, 1, 3, 33}, {2, 37, 300}};
    const TensorShape& whole = shapes[pick(shapes.size())];
    const size_t nr_floats = 1 + pick(5);
    for (size_t i = 0; i < nr_floats; ++i) inputs.emplace_back(part_of(whole));
    inputs.emplace_back(part_of(whole), DType::Bool);
    values_ = inputs;
    for (size_t count = 1 + pick(12); count > 0; --count) add_step(nr_floats);
    for (size_t step = param.steps.size(); step-- > 0;) {
      if (step + 1 == param.steps.size() || pick(4) == 0) param.outputs.push_back(step);
    }
    std::swap(param.outputs[0], param.outputs[pick(param.outputs.size())]);
    for (const size_t step : param.outputs) outputs.push_back(values_[inputs.size() + step]);
  }

  Chain::Param param;
  std::vector<TensorLayout> inputs;
  std::vector<TensorLayout> outputs;

 private:
  size_t pick(size_t count) { return random_.integer(0, static_cast<int64_t>(count) - 1); }

  TensorShape part_of(const TensorShape& whole) {
    if (pick(2) == 0) return whole;
    TensorShape part;
    for (auto axis = static_cast<int>(pick(whole.ndim + 1)); axis < whole.ndim; ++axis) {
      part.push_back(pick(3) == 0 ? 1 : whole[axis]);
    }
    return part;
  }

  size_t value_of(DType dtype) {
    while (true) {
      const size_t value = pick(values_.size());
      if (values_[value].dtype == dtype) return value;
    }
  }

  void add_step(size_t nr_floats) {
    constexpr std::array modes = {Tanh, Relu, Sigmoid, Clip, Add,  Sub,
                                  Mul,  Max,  MulAdd,  Less, Where};
    Chain::Step step{{modes[pick(modes.size())], -0.5F, 0.75F}};
    const dnn::ElemwiseInfo& function = info(step.function.mode);
    TensorShape shape;
    for (int k = 0; k < function.arity; ++k) {
      const DType dtype = step.function.mode == Where && k == 0 ? DType::Bool : DType::Float32;
      step.operands.push_back(function.returns_bool ? pick(nr_floats) : value_of(dtype));
      TensorShape other = values_[step.operands.back()];
      if (other.ndim > shape.ndim) std::swap(shape, other);
      for (int i = 1; i <= other.ndim; ++i) {
        shape[shape.ndim - i] = std::max(shape[shape.ndim - i], other[other.ndim - i]);
      }
    }
    values_.emplace_back(shape, function.returns_bool ? DType::Bool : DType::Float32);
    param.steps.push_back(step);
  }

  Random random_;
  std::vector<TensorLayout> values_;
};

TEST(ElemwiseChain, RandomChainsMatchTheReference) {
  for (uint64_t seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(cat("seed ", seed));
    const RandomChain chain(seed);
    KernelChecker::of<Chain>(chain.param)
        .set_tolerance({.absolute = 1e-5, .of_largest = 1e-5})
        .expect_algorithms({"tiled"})
        .run(chain.inputs, chain.outputs);
  }
}

TEST(ElemwiseChain, BroadcastsEachStepOnItsOwn) {
  const Chain::Param param{{{{Negate}, {1}}, {{Mul}, {0, 2}}, {{Less}, {3, 1}}}, {1, 0, 2}};
  KernelChecker::of<Chain>(param).run_known(
      {HostTensorND::of<float>({2, 1}, {-2, 3}), HostTensorND::of<float>({2}, {1, 10})},
      {HostTensorND::of<float>({2, 2}, {2, 20, -3, -30}), HostTensorND::of<float>({2}, {-1, -10}),
       HostTensorND::of<bool>({2, 2}, {false, false, true, true})});
}

TEST(ElemwiseChain, OverwritesNoInputThatALaterStepReads) {
  const Chain::Param param{{{{Add}, {0, 1}}, {{Mul}, {2, 1}}}, {0, 1}};
  const TensorLayout layout(TensorShape{64});
  const dnn::Kernel kernel = dnn::make_kernel<Chain>(param, {{layout, layout}, {layout, layout}});
  EXPECT_EQ(kernel.overwritable_inputs, std::vector<size_t>{0});
}

}  // namespace
}  // namespace graft
