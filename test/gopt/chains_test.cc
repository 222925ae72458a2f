#include "graft/opr/add.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/elemwise_chain.h"
#include "graft/opr/reduce.h"
#include "test/gopt/pass_fixture.h"

namespace graft {
namespace {

class ElementwiseChains : public PassFixture {
 protected:
  ElementwiseChains() { fuses_chains = true; }

  SymbolVar x = input({3, 40}, Shape::unknown());
  SymbolVar y = input({3, 40});
};

TEST_F(ElementwiseChains, JoinBranchesBroadcastsAndConstants) {
  EXPECT_EQ(optimize({opr::tanh(x - weight({40})) * opr::sigmoid(y)}), "Sub+Tanh+Sigmoid+Mul");
  EXPECT_EQ(optimize({x / opr::exp(input({3, 1}))}), "Exp+Div");
  EXPECT_EQ(optimize({opr::relu(opr::Add::make(y, input({3, 40}), {.m = 3}))}), "Add+Add+Relu");
}

TEST_F(ElementwiseChains, KeepMasksToThemselves) {
  const SymbolVar mask = opr::Elemwise::make({x, y}, opr::Elemwise::Mode::Less);
  EXPECT_EQ(optimize({opr::Cast::make(mask, DType::Float32) * y}), "Less+Where+Mul");
  EXPECT_EQ(optimize({opr::Cast::make(mask, DType::Float32), mask}), "Less+Where");
}

TEST_F(ElementwiseChains, HandOutWhatOthersNeed) {
  const SymbolVar a = opr::relu(x).rename("a");
  const SymbolVar b = a - y;
  EXPECT_EQ(optimize({a, b}), "Relu+Sub");
  EXPECT_EQ(optimize({b, opr::reduce_sum(a)}), "Relu+Sub ReduceSum");
  EXPECT_TRUE(optimized.find("a").owner().same_type<opr::ElemwiseChain>());
}

TEST_F(ElementwiseChains, EndWhereAnotherNodeReadsThem) {
  const SymbolVar a = opr::exp(x - y);
  EXPECT_EQ(optimize({opr::tanh(a / opr::reduce_sum(a))}), "Sub+Exp ReduceSum Div+Tanh");
  EXPECT_EQ(optimize({opr::relu(opr::sin(opr::relu(x)))}), "Relu Sin Relu");
}

TEST_F(ElementwiseChains, StoreNothingForTheSakeOfItsShape) {
  const SymbolVar a = opr::relu(x);
  const SymbolVar spread = input({40}).broadcast(a.symshape());
  optimize({a - spread});
  const OperatorNode& chain = optimized.outputs[0].var.owner();
  EXPECT_EQ(chain.op().title(), "Relu+Sub");
  EXPECT_EQ(chain.outputs().size(), 1);
}

TEST_F(ElementwiseChains, LeaveOtherTypesAndUnprovenShapesAlone) {
  const SymbolVar wide = opr::Cast::make(x, DType::Float64);
  EXPECT_EQ(optimize({opr::tanh(opr::relu(wide))}), "Cast Relu Tanh");
  EXPECT_EQ(optimize({opr::relu(opr::Add::make(x, y, {.m = 1}))}), "Add Relu");
}

TEST_F(ElementwiseChains, DoNotKeepEveryTermOfALongSumAlive) {
  SymbolVar sum = y;
  SymbolVar term = y;
  for (int i = 0; i < 20; ++i) {
    term = opr::sin(term);
    sum = sum - term;
  }
  optimize({sum});
  for (const OperatorNode* node : optimized.nodes()) EXPECT_LE(node->inputs().size(), 5);
}

TEST_F(ElementwiseChains, AreCutAtTheLongestThatAKernelTakes) {
  for (int i = 0; i < 50; ++i) x = opr::tanh(x - y);
  EXPECT_EQ(optimize({x}), "Sub+Tanh+Sub+Tanh+... Sub+Tanh+Sub+Tanh+...");
}

TEST_F(ElementwiseChains, RefuseListsThatDoNotFit) {
  using enum opr::Elemwise::Mode;
  EXPECT_THROW(opr::ElemwiseChain::make({x}, {{{{Add}, {0}}}, {0}}), Error);
  EXPECT_THROW(opr::ElemwiseChain::make({x}, {{{{Relu}, {0, 0}}}, {0}}), Error);
  EXPECT_THROW(opr::ElemwiseChain::make({x}, {{{{Relu}, {1}}}, {0}}), Error);
  EXPECT_THROW(opr::ElemwiseChain::make({x}, {{{{Relu}, {0}}}, {1}}), Error);
  EXPECT_THROW(opr::ElemwiseChain::make({x}, {{{{Relu}, {0}}}, {0, 0}}), Error);
  EXPECT_THROW(opr::ElemwiseChain::make({x}, {{{{Relu}, {0}}}, {}}), Error);
}

}  // namespace
}  // namespace graft
