#include "graft/opr/composite.h"

#include <gtest/gtest.h>

#include <cmath>

#include "graft/opr/arithmetic.h"
#include "graft/opr/pattern.h"
#include "graft/test/auto_opr_checker.h"

namespace graft {
namespace {

TEST(Composite, RunsIsSavedAndIsDifferentiatedAsItsBody) {
  using Checker = AutoOprChecker<2, 1>;
  const auto build = [](const Checker::SymInpArray& in) -> Checker::SymOutArray {
    Network network = Network::of({opr::sin(in[0] * in[1])});
    EXPECT_TRUE(partition(network, is_op("Sin")(wildcard() * wildcard()), "sine_of_product"));
    return {network.outputs[0].var};
  };
  const auto reference = [](Checker::NumOutArray& out, const Checker::NumInpArray& in) {
    auto* y = out[0].resize(in[0]->shape()).ptr<float>();
    for (size_t i = 0; i < in[0]->size(); ++i) {
      y[i] = std::sin(in[0]->ptr<float>()[i] * in[1]->ptr<float>()[i]);
    }
  };
  Checker{build, reference}
      .run({TensorShape{3}, TensorShape{3}})
      .run({TensorShape{2, 3}, TensorShape{2, 3}})
      .run({TensorShape{}, TensorShape{}});
}

}  // namespace
}  // namespace graft
