#include "graft/opr/fake_quantize.h"

#include <cmath>

#include "graft/opr/arithmetic.h"
#include "graft/opr/grad.h"
#include "graft/opr/reduce.h"
#include "graft/test/operator_coverage.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

const Exemptions fake_quantize_exemptions = {
    without_gradient("FakeQuantize",
                     "passes the gradient straight through; fake_quantize_test.cc checks that"),
};

using opr::FakeQuantize;
using FakeQuantizeGraph = GraphTest;

TEST(FakeQuantize, RoundsToEachChannelsGrid) {
  const std::vector<float> scales = {0.25, 0.125, 0.5};
  const FakeQuantize::Param param{HostTensorND::of({3}, scales), 1, 2, -3, 7};
  const auto reference = [&](Numbers in) {
    return Array(in[0].shape, [&](const Index& i) {
      return std::clamp(std::nearbyint(in[0][i] / scales[i[1]]), -5.0, 5.0) * scales[i[1]];
    });
  };
  const auto build = [&](Vars in) {
    return FakeQuantize::make(in[0].reshape(TensorShape{-1, 3, 5}), param);
  };
  // Its gradient is not the derivative.
  check<1>(build, reference)
      .disable_grad_check()
      .run({TensorShape{2, 3, 5}})
      .run({TensorShape{1, 3, 5}})
      .run({TensorShape{9, 3, 5}});
}

TEST_F(FakeQuantizeGraph, TakesTiesEitherWay) {
  const SymbolVar x = input({4}, {1, 3, -1, -3});
  FakeQuantize::Param param{.scales = HostTensorND::full({}, 2), .zero_point = 10};
  EXPECT_TRUE(gives(FakeQuantize::make(x, param), {4}, {0, 4, 0, -4}));
  param.rounding = dnn::Rounding::Upward;
  EXPECT_TRUE(gives(FakeQuantize::make(x, param), {4}, {2, 4, 0, -2}));
}

TEST_F(FakeQuantizeGraph, FitsEachRowWithoutScales) {
  const SymbolVar x = input({3, 3}, {-1, 0.4, 2, 0, 0, 0, 6, 2.9, 3.1});
  EXPECT_TRUE(gives(FakeQuantize::make(x, {.high = 3}), {3, 3}, {-1, 0, 2, 0, 0, 0, 6, 2, 4}));
}

TEST_F(FakeQuantizeGraph, PassesTheGradientStraightThroughUnlessItClamps) {
  const SymbolVar x = input({5}, {-1.6, -1.4, 0.3, 2.4, 2.6});
  const SymbolVar y =
      FakeQuantize::make(x, {.scales = HostTensorND::full({}, 1), .zero_point = 1, .high = 3});
  EXPECT_TRUE(gives(grad(opr::reduce_sum(y * 3), x), {5}, {0, 3, 3, 3, 0}));
}

TEST_F(FakeQuantizeGraph, RefusesAGridThatIntegersCannotStandFor) {
  const SymbolVar x = declared({2, 3});
  const HostTensorND one = HostTensorND::full({}, 1);
  EXPECT_ERROR(FakeQuantize::make(x, {HostTensorND::zeros({})}), "positive scales");
  EXPECT_ERROR(FakeQuantize::make(x, {HostTensorND::full({3}, 1)}), "each place on axis 0");
  EXPECT_ERROR(FakeQuantize::make(x, {.scales = one, .low = -1}), "within int8 or uint8");
  EXPECT_ERROR(FakeQuantize::make(x, {.scales = one, .zero_point = 256}), "zero point");
}

}  // namespace
}  // namespace graft::test
