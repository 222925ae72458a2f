#include "graft/graph/id_map.h"
#include "graft/graph/rewriter.h"
#include "graft/graph/tensor_generator.h"
#include "graft/opr/add.h"
#include "graft/test/graph/probe_operators.h"

namespace graft::probe {
namespace {

TEST(Dim, ArithmeticOnASymbolKeepsWhatIsProvable) {
  const Dim h = Dim().or_symbol(1);
  EXPECT_EQ((h + 2 - 3) / 1 + 1, h);
  EXPECT_EQ(h * 4 / 2, h * 2);
  EXPECT_NE(h / 2 * 2, h);
  EXPECT_NE(h, Dim().or_symbol(2));
  EXPECT_NE(Dim::named("batch"), Dim::named("batch"));
  EXPECT_FALSE(differ(h, 3));
}

TEST(Dim, OverflowAndDivisionByZeroGiveUnknown) {
  EXPECT_FALSE((Dim(INT64_MAX) + 1).is_known());
  EXPECT_FALSE((Dim(INT64_MAX) * 2).is_known());
  EXPECT_FALSE((Dim(1) / 0).is_known());
}

TEST(Dim, ExpressionsThatCompareEqualAreEqualForEveryValue) {
  struct Expression {
    Dim symbolic = Dim().or_symbol(1);
    std::vector<Dim> values = {0, 1, 2, 3, 4, 5, 6, 7, 11, 17, 100, 101};
  };
  const auto step = [](const Dim& dim, int64_t kind, int64_t operand) {
    if (kind == 0) return dim + operand;
    if (kind == 1) return dim - operand;
    return kind == 2 ? dim * operand : dim / operand;
  };
  Random random(4);
  std::vector<Expression> all(400);
  for (Expression& expression : all) {
    for (int64_t length = random.integer(1, 4); length > 0; --length) {
      const int64_t kind = random.integer(0, 3);
      const int64_t operand = random.integer(1, 3);
      expression.symbolic = step(expression.symbolic, kind, operand);
      for (Dim& value : expression.values) value = step(value, kind, operand);
    }
  }
  size_t nr_equal = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (all[i].symbolic != all[j].symbolic) continue;
      ++nr_equal;
      ASSERT_TRUE(all[i].values == all[j].values) << all[i].symbolic.to_string();
    }
  }
  EXPECT_GT(nr_equal, all.size());
}

TEST(Shape, BroadcastsAsNumPyDoes) {
  const Dim n = Dim().or_symbol(1);
  EXPECT_EQ(broadcast({n, 1, 3}, {4, 1}), (Shape{n, 4, 3}));
  EXPECT_EQ(broadcast({n}, {5}), Shape{5});
  EXPECT_FALSE(broadcast(Shape::unknown(), {5}).has_rank());
  EXPECT_THAT([] { broadcast({2}, {3}); }, throws("[2]"));
}

TEST(DeferredTensor, IsMadeForEachTransientUntilItIsAccessed) {
  int nr_made = 0;
  const HostTensorND tensor = HostTensorND::deferred(TensorShape{2}, {}, [&](const auto& /*none*/) {
    ++nr_made;
    return floats({1, 2});
  });
  const HostTensorND column = tensor.reshaped({2, 1});
  EXPECT_EQ(nr_made, 0);
  EXPECT_TRUE(column.transient().identical_to(HostTensorND::of<float>({2, 1}, {1, 2})));
  EXPECT_EQ(tensor.ptr<float>(), column.ptr<float>());
  EXPECT_EQ(tensor.transient().ptr<float>()[1], 2);
  EXPECT_EQ(nr_made, 2);
}

TEST(DeferredTensor, ALongChainOfSharedSourcesStaysCheap) {
  HostTensorND tensor = floats({1});
  for (int i = 0; i < 100; ++i) {
    tensor = HostTensorND::deferred(TensorShape{1}, {tensor, tensor}, [](const auto& sources) {
      return floats({sources[0].template ptr<float>()[0] + sources[1].template ptr<float>()[0]});
    });
  }
  EXPECT_EQ(tensor.to_vector<float>(), Floats{0x1p100F});
}

TEST(Graph, AnIdenticalPureNodeIsTheExistingOne) {
  ComputingGraph graph;
  const SymbolVar x = vector_input(graph, "x");
  EXPECT_EQ(opr::Add::make(x, x, {.m = 1}), opr::Add::make(x, x, {.m = 1}));
  EXPECT_NE(opr::Add::make(x, x, {.m = 1}), opr::Add::make(x, x, {.m = 2}));
  EXPECT_NE(apply<RunningSum>({x}), apply<RunningSum>({x}));
  EXPECT_NE(opr::ImmutableTensor::make(graph, floats({1}), "a"),
            opr::ImmutableTensor::make(graph, floats({1}), "b"));
}

TEST(Graph, FindsEachOfManyNodesAgainAndSoDoesItsClone) {
  ComputingGraph graph;
  const auto count_up = [](SymbolVar var) {
    for (int i = 0; i < 1000; ++i) var = opr::Add::make(var, var, {.m = static_cast<float>(i % 7)});
    return var;
  };
  const SymbolVar x = vector_input(graph, "x");
  const SymbolVar y = count_up(x);
  EXPECT_EQ(count_up(x), y);
  EXPECT_EQ(graph.nodes().size(), 1001U);
  const Network copy = Network::of({y}).clone();
  EXPECT_EQ(count_up(copy.inputs[0]), copy.outputs[0].var);
}

TEST(IdMap, EachVersionKeepsItsOwnEntries) {
  Random random(5);
  std::array<int, 100> values{};
  std::deque<IdMap<int>> versions;
  std::vector<std::map<size_t, int*>> expected;
  for (int version = 0; version < 24; ++version) {
    versions.emplace_back(version > 0 ? &versions.back() : nullptr);
    expected.push_back(version > 0 ? expected.back() : std::map<size_t, int*>());
    for (int64_t i = random.integer(0, 20); i > 0; --i) {
      const size_t id = random.integer(0, int64_t{1} << random.integer(0, version));
      versions.back().set(id, expected.back()[id] = &values[random.integer(0, 99)]);
    }
  }
  for (size_t version = 0; version < versions.size(); ++version) {
    for (const auto& [id, last] : expected.back()) {
      EXPECT_EQ(versions[version].find(id), expected[version][id]) << version << ' ' << id;
    }
    EXPECT_EQ(versions[version].find(SIZE_MAX), nullptr);
  }
}

TEST(Graph, RefusesBadInputsAndNamesTheNode) {
  ComputingGraph graph;
  ComputingGraph other;
  const SymbolVar x = vector_input(graph, "x");
  EXPECT_THAT([&] { apply<AddPacked>({x}, "sum"); },
              throws("AddPacked 'sum': expected the inputs (x, w), got 1"));
  EXPECT_THAT([&] { opr::Add::make(x, {}); }, throws("null"));
  EXPECT_THAT([&] { opr::Add::make(x, vector_input(other, "y")); }, throws("another graph"));
  EXPECT_THAT([&] { other.compile({{x, nullptr}}); }, throws("another graph"));
  EXPECT_THAT([&] { graph.compile({}); }, throws("at least one output"));
}

TEST(Network, ACloneKeepsNamesAndDropsWhatNothingNeeds) {
  ComputingGraph graph;
  const SymbolVar x = vector_input(graph, "x");
  opr::exp(x);
  const Network clone = Network::of({opr::abs(opr::relu(x).rename("hidden"))}).clone();
  EXPECT_EQ(clone.graph->nodes().size(), 3U);
  EXPECT_EQ(clone.find("hidden").owner().input(0), clone.inputs.at(0));
  EXPECT_THAT([&] { clone.find("hiden"); }, throws("did you mean 'hidden'"));
}

TEST(Rewriter, RefusesAReplacementOfAnotherShapeAndLeavesTheNetwork) {
  ComputingGraph graph;
  const SymbolVar y = opr::relu(vector_input(graph, "x"));
  Network network = Network::of({y});
  Rewriter rewriter(network);
  const auto widen = [&](const OperatorNode& node) {
    return node.output() == y ? SymbolVarArray{y.reshape({1, -1})} : SymbolVarArray();
  };
  EXPECT_THAT([&] { rewriter.run(widen); }, throws("would change its output"));
  EXPECT_EQ(network.outputs[0].var, y);
}

}  // namespace
}  // namespace graft::probe
