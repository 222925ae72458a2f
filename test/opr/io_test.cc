// Inputs, constants, parameters and their updates.
#include "graft/opr/io.h"

#include "graft/graph/function.h"
#include "graft/opr/add_update.h"
#include "graft/opr/alias.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/optimizer_step.h"
#include "graft/test/operator_coverage.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

const Exemptions io_exemptions = {
    without_gradient("AddUpdate", "changes a parameter"),
    without_gradient("Host2DeviceCopy", "has no input"),
    without_gradient("ImmutableTensor", "has no input"),
    without_gradient("OptimizerStep", "changes parameters"),
    without_gradient("SharedDeviceTensor", "has no input"),
    without_export("AddUpdate", "an ONNX model cannot change its weights"),
    without_export("OptimizerStep", "an ONNX model cannot change its weights"),
};

using namespace opr;
using Sources = GraphTest;

HostTensorND pair_of(float a, float b) { return HostTensorND::of<float>({2}, {a, b}); }

TEST(Host2DeviceCopy, MayBeAnOutput) {
  check<1>([](Vars in) { return in[0]; }, [](Numbers in) { return in[0]; })
      .run({{{2, 3}}}, twice)
      .run({TensorShape{}}, twice)
      .run({TensorShape{0}}, twice);
}

TEST(Alias, IsItsInput) {
  check<1>([](Vars in) { return Alias::make(in[0], {7}); }, [](Numbers in) { return in[0]; })
      .run({{{2, 3}}}, twice)
      .run({TensorShape{}}, twice)
      .run({TensorShape{0}}, twice);
}

TEST(Weights, KeepTheirElements) {
  check<1>(
      [](Vars in) {
        return in[0] * SharedDeviceTensor::make(in[0].graph(), pair_of(2, -3)) +
               ImmutableTensor::make(in[0].graph(), pair_of(5, 7));
      },
      [](Numbers in) {
        return Array(broadcast_shape(in[0].shape, {2}), [&](const Index& i) {
          return i[i.ndim - 1] == 0 ? in[0][i] * 2 + 5 : in[0][i] * -3 + 7;
        });
      })
      .run({{{3, 2}}}, twice)
      .run({TensorShape{}}, twice)
      .run({{{0, 1}}}, twice);
}

TEST(AddUpdate, GivesTheNewValue) {
  check<1>(
      [](Vars in) {
        const SymbolVar parameter = SharedDeviceTensor::make(in[0].graph(), pair_of(2, 4));
        return AddUpdate::make(parameter, in[0], {.alpha = 0.5, .beta = -2, .bias = 3});
      },
      [](Numbers in) {
        return Array({2}, [&](const Index& i) { return (i[0] == 0 ? 1 : 2) - 2 * in[0][i] + 3; });
      })
      .disable_grad_check()
      .run({TensorShape{2}})
      .run({TensorShape{}})
      .run({TensorShape{1}});
}

TEST(OptimizerStep, GivesTheNewValue) {
  check<1>(
      [](Vars in) {
        const auto parameter = [&] {
          return SharedDeviceTensor::make(in[0].graph(), pair_of(2, 4));
        };
        const SymbolVar weight = parameter();
        return OptimizerStep::make(weight, {parameter()}, in[0] + weight,
                                   {.learning_rate = weight.make_scalar(0.25)}, {.momentum = 0.5});
      },
      [](Numbers in) {
        return Array({2}, [&](const Index& i) {
          const double old = i[0] == 0 ? 2 : 4;
          return old - 0.25 * (0.5 * old + in[0][i] + old);
        });
      })
      .disable_grad_check()
      .run({TensorShape{2}})
      .run({TensorShape{}})
      .run({TensorShape{1}});
}

TEST_F(Sources, AnOptimizerStepKeepsItsStatesAndOtherReadersSeeTheOldOnes) {
  const SymbolVar weight = SharedDeviceTensor::make(graph(), pair_of(0, 0));
  const SymbolVar velocity = SharedDeviceTensor::make(graph(), pair_of(0, 0));
  const SymbolVar gradient = input(pair_of(2, -4));
  const OptimizerStep::Controls controls{.learning_rate = weight.make_scalar(1)};
  const OptimizerStep::Param param{.momentum = 0.5};
  const SymbolVar step = OptimizerStep::make(weight, {velocity}, gradient, controls, param);
  HostTensorND sum;
  const auto function = graph().compile({make_callback_copy(step + velocity, sum)});
  function->execute();
  function->execute();
  EXPECT_EQ(sum.to_vector<float>(), (std::vector<float>{-5 + 2, 10 - 4}));
  EXPECT_TRUE(gives(velocity, {2}, {3, -6}));

  EXPECT_ERROR(OptimizerStep::make(weight, {}, gradient, controls, param), "1 states");
  EXPECT_ERROR(OptimizerStep::make(weight, {weight}, gradient, controls, param), "twice");
  EXPECT_ERROR(OptimizerStep::make(weight, {gradient}, gradient, controls, param), "a parameter");
  EXPECT_ERROR(OptimizerStep::make(weight, {}, gradient, {weight}), "learning rate");
}

TEST_F(Sources, UpdatesLastAndOtherReadersSeeTheOldValue) {
  const SymbolVar a = SharedDeviceTensor::make(graph(), pair_of(1, 2));
  const SymbolVar b = SharedDeviceTensor::make(graph(), pair_of(10, 20));
  HostTensorND before;
  // The two parameters trade places on each run.
  const auto function = graph().compile({{AddUpdate::make(a, b, {.alpha = 0}), {}},
                                         {AddUpdate::make(b, a, {.alpha = 0}), {}},
                                         make_callback_copy(a - b, before)});
  for (const float sign : {-1.0F, 1.0F, -1.0F}) {
    function->execute();
    EXPECT_EQ(before.to_vector<float>(), (std::vector<float>{9 * sign, 18 * sign}));
  }
  EXPECT_TRUE(gives(a, {2}, {10, 20}));
}

TEST_F(Sources, AWeightIsACopyUnlessItsStorageIsShared) {
  const auto storage = std::make_shared<HostTensorND>(pair_of(1, 2));
  const SymbolVar constant = ImmutableTensor::make(graph(), *storage);
  const SymbolVar copied = SharedDeviceTensor::make(graph(), *storage);
  const SymbolVar shared = SharedDeviceTensor::make(graph(), storage);
  storage->ptr<float>()[0] = 100;
  EXPECT_TRUE(gives(constant + copied, {2}, {2, 4}));
  EXPECT_TRUE(gives(shared, {2}, {100, 2}));
}

TEST_F(Sources, OnlyUnnamedConstantsMergeByValue) {
  const HostTensorND value = pair_of(1, 2);
  const SymbolVar constant = ImmutableTensor::make(graph(), value);
  const SymbolVar named = ImmutableTensor::make(graph(), value, "w");
  const SymbolVar parameter = SharedDeviceTensor::make(graph(), value);
  EXPECT_TRUE(constant == ImmutableTensor::make(graph(), value));
  EXPECT_FALSE(named == constant || named == ImmutableTensor::make(graph(), value, "w"));
  EXPECT_FALSE(parameter == SharedDeviceTensor::make(graph(), value));
}

TEST_F(Sources, AnInputIsKnownByItsHostTensor) {
  const auto host = std::make_shared<HostTensorND>(pair_of(1, 2));
  const SymbolVar x = Host2DeviceCopy::make(graph(), host);
  EXPECT_TRUE(x == Host2DeviceCopy::make(graph(), host));
  EXPECT_FALSE(x == input(*host));
}

}  // namespace
}  // namespace graft::test
