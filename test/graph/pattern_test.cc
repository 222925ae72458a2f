#include "graft/opr/pattern.h"

#include <gtest/gtest.h>

#include "graft/graph/context.h"
#include "graft/graph/pattern_rewrite.h"
#include "graft/opr/add.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/composite.h"
#include "graft/opr/concat.h"
#include "graft/opr/grad.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/opr/transpose.h"

namespace graft {
namespace {

class Patterns : public testing::Test {
 protected:
  SymbolVar input(const char* name) {
    return opr::Host2DeviceCopy::make(*graph, TensorType{DType::Float32, {Dim(), 2}}, name);
  }

  // The outputs of a network of one input, for [[-1, 2]].
  static std::vector<float> results(const Network& network) {
    Context context(Executable::make(network));
    context.set_input(0, HostTensorND::of<float>({1, 2}, {-1, 2}));
    context.run();
    std::vector<float> all;
    for (size_t i = 0; i < network.outputs.size(); ++i) {
      for (const float value : context.output(i).to_vector<float>()) all.push_back(value);
    }
    return all;
  }

  static std::string error_of(Network network, const Rule& rule) {
    try {
      rewrite(network, rule);
    } catch (const Error& error) {
      return error.what();
    }
    return "no error";
  }

  std::shared_ptr<ComputingGraph> graph = ComputingGraph::make();
  SymbolVar a = input("a");
  SymbolVar b = input("b");
  Pattern x = wildcard();
  Pattern y = wildcard();
  Pattern relu = is_op("Relu");
  Rule twice_negated{"twice_negated", -(-x), [this](Rewrite& found) { return found[x]; }};
};

TEST_F(Patterns, LeavesTellInputsParametersAndConstantsApart) {
  const SymbolVar weight = opr::SharedDeviceTensor::make(*graph, HostTensorND::zeros({2}), "w");
  const SymbolVar tenth = a.make_scalar(0.1);
  EXPECT_TRUE(match(is_var("a"), a) && match(is_var(), weight) && match(is_expr(a), a));
  EXPECT_FALSE(match(is_var("a"), b) || match(is_var(), tenth) || match(is_expr(a), b));
  EXPECT_TRUE(match(is_constant(), tenth) && match(is_constant(0.1), tenth));
  EXPECT_FALSE(match(is_constant(), weight) || match(is_constant(0.2), tenth));
  EXPECT_FALSE(match(is_constant(0.5), opr::scalar(*graph, 0, DType::Int32)));
  EXPECT_FALSE(match(is_constant([](const HostTensorND& t) { return t.size() > 1; }), tenth));
}

TEST_F(Patterns, ConstraintsCheckAttributesTypesAndShapes) {
  const SymbolVar moved = opr::Transpose::make(a, {1, 0});
  EXPECT_TRUE(match(is_op("Transpose").has_attr("order", {1, 0}), moved));
  EXPECT_FALSE(match(x.has_attr("order", {0, 1}) | x.has_attr("axis", 1), moved));
  EXPECT_TRUE(match(x.has_attr("alpha", 0.1).has_attr("beta", 6), opr::clip(a, 0.1F, 6)));
  EXPECT_TRUE(match(x.has_attr("mode", opr::Elemwise::Mode::Relu), opr::relu(a)));
  EXPECT_TRUE(match(x.has_type({DType::Float32, {2, Dim()}}), moved));
  EXPECT_FALSE(match(x.has_shape({2, 1}) | x.has_shape({2}) | x.has_dtype(DType::Int8), moved));
  EXPECT_FALSE(match(x.where([](SymbolVar) { return false; }), a));
}

TEST_F(Patterns, AMisspeltNameIsRefusedEvenWhereNothingWouldMatch) {
  const auto refusal = [&](const Pattern& pattern) {
    EXPECT_THROW(match(pattern, a), Error);
    EXPECT_THROW(find_matches(pattern, Network::of({a})), Error);
    return error_of(Network::of({a}), {"rule", pattern, [](Rewrite&) { return SymbolVar(); }});
  };
  EXPECT_EQ(refusal(relu | -is_op("ReduceMaen")),
            "is_op: there is no operator named 'ReduceMaen'; did you mean 'ReduceMean'?");
  EXPECT_EQ(refusal(is_op("Transpose")(x).has_attr("axis", 1)),
            "has_attr: no operator that the pattern matches has the attribute 'axis'; expected "
            "'order'");
  EXPECT_EQ(refusal(is_op("MaxPool").has_attr("format", "nhwc")),
            "has_attr: the attribute 'format' is never 'nhwc'; did you mean 'NHWC'?");
}

TEST_F(Patterns, APatternUsedTwiceBindsOneVariable) {
  EXPECT_TRUE(match(x * x, a * a));
  EXPECT_FALSE(match(x * x, a * b));
  EXPECT_TRUE(match(relu(relu(x)), opr::relu(opr::relu(a))));
}

TEST_F(Patterns, OnlyCommutativeOperandsSwap) {
  EXPECT_TRUE(match(relu(x) + y, a + opr::relu(b)));
  EXPECT_FALSE(match(relu(x) - y, a - opr::relu(b)));
  // The first order of the product binds x to a, which only the subtraction rules out.
  const Match found = match((x * y) - x, (a * b) - b).value();
  EXPECT_EQ(found[x], b);
  EXPECT_EQ(found[y], a);
  EXPECT_TRUE(match(x + y, opr::Add::make(a, b)));
  EXPECT_FALSE(match(x + y, opr::Add::make(a, b, {.m = 3})));
}

TEST_F(Patterns, AnOutputPatternPicksOneOutputOfOneNode) {
  const SymbolVarArray of_a = opr::Split::make(a, 1, {1, 1});
  const SymbolVarArray of_b = opr::Split::make(b, 1, {1, 1});
  const Pattern split = is_op("Split");
  EXPECT_TRUE(match(split[0] - split[1], of_a[0] - of_a[1]));
  EXPECT_FALSE(match(split[0] - split[1], of_a[0] - of_b[1]));
  EXPECT_FALSE(match(split | split[0], of_a[1]));
}

TEST_F(Patterns, ADominatorNeedsEveryPathToLeadFromParentToChild) {
  const Pattern parent = is_op("Exp")(x);
  const Pattern diamond = dominates(parent, relu | is_op("Negate"), is_op("Add"));
  const SymbolVar top = opr::exp(a);
  const SymbolVar sum = opr::relu(-top) + opr::relu(top);
  EXPECT_EQ(match(diamond, sum).value()[x], a);
  EXPECT_EQ(match(diamond, sum).value().nodes().size(), 5);
  EXPECT_FALSE(match(diamond, opr::sin(top) + opr::relu(top)));
  EXPECT_FALSE(match(diamond, opr::relu(top) + opr::relu(b)));
  EXPECT_TRUE(find_matches(diamond, Network::of({sum, -top})).empty());
}

TEST_F(Patterns, ARuleSeesTheOldNodeAndItsNewInputs) {
  const SymbolVar outer = opr::sin(opr::sin(a));
  Network network = Network::of({outer});
  SymbolVarArray seen;
  const auto to_cos = [&](Rewrite& found) {
    seen = {found.old_node().output(), found.new_inputs()[0]};
    return opr::cos(found[x]);
  };
  EXPECT_TRUE(rewrite(network, Rule{"to_cos", is_op("Sin")(x), to_cos}));
  EXPECT_EQ(seen, (SymbolVarArray{outer, opr::cos(a)}));
  EXPECT_EQ(network.outputs[0].var, opr::cos(opr::cos(a)));
  EXPECT_FALSE(rewrite(network, twice_negated));
}

TEST_F(Patterns, ARewriteRunsOnceOrUntilStable) {
  const Rule hoist{"hoist", is_op("Sin")(-x), [&](Rewrite& found) { return -opr::sin(found[x]); }};
  Network network = Network::of({opr::sin(-(-a))});
  rewrite(network, hoist, {.until_stable = false});
  EXPECT_EQ(network.outputs[0].var, -opr::sin(-a));
  rewrite(network, hoist);
  EXPECT_EQ(network.outputs[0].var, -(-opr::sin(a)));
}

TEST_F(Patterns, AChangeOfTypeOrShapeIsRefusedWithBothShown) {
  const Rule wrong{"wrong", -x, [&](Rewrite& found) { return opr::reduce_sum(found[x]); }};
  EXPECT_EQ(error_of(Network::of({-a}), wrong),
            "rewrite 'wrong': the replacement of Negate would change its output from "
            "float32[?, 2] to float32[]");
}

TEST_F(Patterns, ARewriteThatNeverSettlesIsNamed) {
  const Rule swap{"swap", x * y, [&](Rewrite& found) { return found[y] * found[x]; }};
  const Rule grow{"grow", relu(x), [&](Rewrite& found) { return opr::relu(found.root()); }};
  EXPECT_TRUE(error_of(Network::of({a * b}), swap).starts_with("the rewrite 'swap' does not"));
  EXPECT_TRUE(error_of(Network::of({opr::relu(a)}), grow).starts_with("the rewrite 'grow' does"));
}

TEST_F(Patterns, AnInnerValueThatIsNeededElsewhereIsKept) {
  Network network = Network::of({-(-a), -a});
  std::vector<std::string> log;
  const DeclineLog note = [&](auto rule, const OperatorNode& node, auto reason) {
    log.push_back(cat(rule, " at ", node, ": ", reason));
  };
  Rule fusion = twice_negated;
  fusion.is_fusion = true;
  EXPECT_FALSE(rewrite(network, fusion, {.on_declined = note}));
  EXPECT_EQ(cat(log), "[twice_negated at Negate: the result of Negate is needed elsewhere]");
  EXPECT_TRUE(rewrite(network, twice_negated));
  EXPECT_EQ(network.output_vars(), (SymbolVarArray{a, -a}));
}

TEST_F(Patterns, ALongChainIsRewrittenInOneSweep) {
  constexpr size_t length = 100'000;
  SymbolVar end = a;
  for (size_t i = 0; i < length; ++i) end = -end;
  Network network = Network::of({end});
  size_t nr_tests = 0;
  const Pattern path = wildcard().where([&](SymbolVar) { return ++nr_tests > 0; });
  EXPECT_TRUE(find_matches(dominates(relu, path, x), network).empty());
  EXPECT_LE(nr_tests, 2 * length);
  rewrite(network, twice_negated, {.until_stable = false});
  EXPECT_EQ(network.outputs[0].var, a);
}

TEST_F(Patterns, PartitionWrapsTheLongestMatchInANodeThatRuns) {
  const Pattern pattern = (x * y).optional([&](const Pattern& inner) { return relu(inner); });
  Network network = Network::of({opr::relu(a * 3) * a});
  EXPECT_TRUE(partition(network, pattern, "scaled"));
  const OperatorNode& last = network.outputs[0].var.owner();
  const OperatorNode& first = last.input(0).owner();
  EXPECT_EQ(last.op().title(), "scaled");
  EXPECT_EQ(first.inputs(), (SymbolVarArray{a, a.make_scalar(3)}));
  EXPECT_EQ(cat(first.cast_final_safe<opr::Composite>().param().body), "{2 nodes}");
  EXPECT_FALSE(partition(network, pattern, "scaled"));
  // 3a² where a is positive.
  network.outputs.push_back({"slope", grad(opr::reduce_sum(last.output()), a)});
  EXPECT_EQ(results(network), (std::vector<float>{0, 12, 0, 12}));
}

TEST_F(Patterns, PartitionKeepsSharedValuesAndObeysItsCheck) {
  Network network = Network::of({opr::relu(-a), -a});
  EXPECT_FALSE(partition(network, relu(-x), "part", [](const Match&) { return false; }));
  EXPECT_TRUE(partition(network, relu(-x), "part"));
  EXPECT_EQ(results(network), (std::vector<float>{1, 0, 1, -2}));
}

TEST_F(Patterns, EqualSubgraphsMergeAndOthersDoNot) {
  const auto wrap = [&](SymbolVar result) {
    return opr::Composite::make({a}, {"part", Subgraph(Network::of({result}))})[0];
  };
  EXPECT_EQ(wrap(opr::sin(b)), wrap(opr::sin(b)));
  EXPECT_NE(wrap(opr::sin(b)), wrap(opr::cos(b)));
  EXPECT_NE(wrap(b * 2), wrap(b * 3));
  EXPECT_THROW(wrap(a + b), Error);
}

TEST_F(Patterns, MatchesAndRewritesEnterSubgraphs) {
  const Subgraph body(Network::of({opr::relu(-(-b))}));
  Network network = Network::of(opr::Composite::make({a}, {"part", body}));
  EXPECT_EQ(find_matches(-x, network).size(), 2);
  EXPECT_TRUE(rewrite(network, twice_negated));
  EXPECT_TRUE(find_matches(-x, network).empty());
  EXPECT_EQ(results(network), (std::vector<float>{0, 2}));
}

}  // namespace
}  // namespace graft
