// The worked example of docs/adding-an-operator.md.

#include "graft/testing.h"

using namespace graft;

TEST(TestOprMisc, Add) {
  HostTensorGenerator<> gen{0, 1000};
  auto host_a = gen({2, 2, 2});
  auto host_b = gen({2, 2, 2});
  auto graph = ComputingGraph::make();
  auto a = opr::Host2DeviceCopy::make(*graph, host_a);
  auto b = opr::Host2DeviceCopy::make(*graph, host_b);
  auto c = opr::Add::make(a, b, {.m = 3});

  HostTensorND host_c;
  auto func = graph->compile({make_callback_copy(c, host_c)});
  func->execute();

  ASSERT_EQ(host_c.shape(), host_a->shape());
  for (size_t i = 0; i < host_c.layout().total_nr_elems(); ++i) {
    EXPECT_EQ(host_c.ptr<float>()[i], (host_a->ptr<float>()[i] + host_b->ptr<float>()[i]) + 3);
  }
}

TEST(TestOprMisc, Add2) {
  using Checker = AutoOprChecker<2, 1>;
  auto make_graph = [](const Checker::SymInpArray& inputs) -> Checker::SymOutArray {
    return {opr::Add::make(inputs[0], inputs[1], {.m = 3})};
  };
  auto fwd = [](Checker::NumOutArray& dest, const Checker::NumInpArray& inputs) {
    const float* a = inputs[0]->ptr<float>();
    const float* b = inputs[1]->ptr<float>();
    float* c = dest[0].resize(inputs[0]->shape()).ptr<float>();
    for (size_t i = 0; i < dest[0].size(); ++i) c[i] = (a[i] + b[i]) + 3;
  };
  Checker{make_graph, fwd}
      .run({TensorShape{2, 2, 2}, TensorShape{2, 2, 2}})
      .run({TensorShape{37}, TensorShape{37}})
      .run({TensorShape{3, 5}, TensorShape{3, 5}}, {.second_derivatives = true});
}
