#include "graft/opr/concat.h"
#include "graft/opr/convolution_chain.h"
#include "graft/opr/reshape.h"
#include "graft/test/scratch_folder.h"
#include "graft/test/viz/sample_networks.h"
#include "graft/viz/terminal.h"

namespace graft::viz {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Kind = VizNode::Kind;

std::deque<VizGraph> parsed(const Network& network, const Parser& parser = DefaultParser()) {
  TerminalPlotter plotter;
  plot(network, plotter, parser);
  return plotter.graphs();
}

std::vector<std::string> titles(const VizGraph& graph) {
  std::vector<std::string> result;
  for (const VizNode& node : graph.nodes()) result.push_back(node.type_name + ' ' + node.name);
  return result;
}

TEST(DefaultParser, FoldsWeightsIntoTheirReaders) {
  const VizGraph graph = parsed(residual_block())[0];
  ASSERT_THAT(titles(graph), ElementsAre("Input x", "Convolution conv", "Add sum", "Output y"));
  const VizNode& conv = graph.nodes()[1];
  EXPECT_EQ(conv.kind, Kind::Layer);
  ASSERT_EQ(conv.weights.size(), 1);
  EXPECT_EQ(conv.weights[0].role, "filter");
  EXPECT_EQ(conv.weights[0].name, "w");
  EXPECT_EQ(conv.weights[0].summary, "2×2×1×1");
  ASSERT_EQ(graph.edges().size(), 4);
  EXPECT_EQ(graph.edges()[0].label, "batch×2×8×8");
}

TEST(DefaultParser, FoldsAReshapedWeightToo) {
  const auto graph = ComputingGraph::make();
  const SymbolVar x = input(*graph, "x", {2, 3});
  const SymbolVar bias = opr::ImmutableTensor::make(*graph, HostTensorND::zeros({6}), "bias");
  const SymbolVar sum = opr::Add::make(x, bias.reshape({2, 3}), {}, "sum");
  const VizGraph shown = parsed(network_of(graph, sum))[0];
  ASSERT_THAT(titles(shown), ElementsAre("Input x", "Add sum", "Output y"));
  EXPECT_EQ(shown.nodes()[1].weights.at(0).name, "bias");
}

TEST(DefaultParser, CanDrawWeightsAsNodes) {
  const VizGraph graph = parsed(residual_block(), DefaultParser({.fold_weights = false}))[0];
  EXPECT_THAT(titles(graph), testing::Contains("Constant w"));
  EXPECT_EQ(graph.edges().size(), 5);
}

TEST(DefaultParser, ShowsOnlyAttributesThatDifferFromTheirDefaults) {
  const VizGraph graph = parsed(residual_block())[0];
  EXPECT_THAT(graph.nodes()[1].detail_lines(), ElementsAre());
  EXPECT_THAT(graph.nodes()[2].detail_lines(), ElementsAre("m=3"));
}

TEST(DefaultParser, LeavesOutNeutralListsAndLongNamesOfInnerSizes) {
  const auto graph = ComputingGraph::make();
  const SymbolVar x = input(*graph, "x", {Dim::named("exporter.DynamicDimension.0"), 1, 4, 4});
  const SymbolVar w = opr::ImmutableTensor::make(*graph, HostTensorND::zeros({1, 1, 1, 1}));
  opr::Convolution::Param param;
  param.strides = {2, 2};
  param.dilations = {1, 1};
  param.pads = {0, 0, 0, 0};
  const VizGraph shown = parsed(network_of(graph, opr::Convolution::make(x, w, param)))[0];
  EXPECT_THAT(shown.nodes()[1].detail_lines(), ElementsAre("strides=[2, 2]"));
  EXPECT_EQ(shown.edges()[0].label, "exporter.DynamicDimension.0×1×4×4");
  EXPECT_EQ(shown.edges()[1].label, "?×1×2×2");
}

TEST(DefaultParser, LeavesOutWhatSaysNothingOfAChainsLayers) {
  const auto graph = ComputingGraph::make();
  const SymbolVar x = input(*graph, "x", {1, 8, 8, 1});
  const SymbolVar w = opr::ImmutableTensor::make(*graph, HostTensorND::zeros({1, 1, 1, 1}));
  dnn::ConvBias::Param layer;
  layer.conv.format = dnn::Format::NHWC;
  layer.conv.strides = {2, 2};
  const SymbolVar y = opr::ConvolutionChain::make({x, w, w}, {.layers = {layer, layer}});
  const VizGraph shown = parsed(network_of(graph, y))[0];
  EXPECT_THAT(shown.nodes()[1].detail,
              AllOf(HasSubstr("1.strides=[2, 2]"), Not(HasSubstr("pads")), Not(HasSubstr("groups")),
                    Not(HasSubstr("alpha")), Not(HasSubstr("has_bias"))));
}

TEST(DefaultParser, KeepsAWeightThatIsAnOutput) {
  const auto graph = ComputingGraph::make();
  const VizGraph shown = parsed(network_of(graph, opr::scalar(*graph, 2.5)))[0];
  ASSERT_EQ(shown.nodes().size(), 2);
  EXPECT_EQ(shown.nodes()[0].weights.at(0).summary, "= 2.5");
  EXPECT_EQ(shown.edges().size(), 1);
}

TEST(DefaultParser, ShowsTheElementsOfShapesAndNumbersVariadicInputs) {
  const auto graph = ComputingGraph::make();
  const SymbolVar square = opr::Reshape::make(input(*graph, "x"), opr::integers(*graph, {2, -1}));
  const VizGraph shown = parsed(network_of(graph, opr::Concat::make({square, square}, 0)))[0];
  EXPECT_EQ(shown.nodes()[1].kind, Kind::Movement);
  EXPECT_EQ(shown.nodes()[1].weights.at(0).summary, "= [2, -1]");
  EXPECT_EQ(shown.edges()[1].role, "parts[0]");
  EXPECT_EQ(shown.edges()[2].role, "parts[1]");
}

TEST(DefaultParser, ShowsTheShapeThatAFreeInputWasMadeWith) {
  const auto graph = ComputingGraph::make();
  const auto x =
      opr::Host2DeviceCopy::make(*graph, std::make_shared<HostTensorND>(TensorShape{5, 7}));
  EXPECT_EQ(parsed(network_of(graph, x))[0].edges().at(0).label, "5×7");
}

TEST(Plot, DrawsASharedSubgraphOnce) {
  const std::deque<VizGraph> graphs = parsed(nested(3));
  ASSERT_EQ(graphs.size(), 4);
  EXPECT_THAT(graphs[0].nodes()[1].subgraphs, ElementsAre("first.body"));
  EXPECT_THAT(graphs[0].nodes()[2].subgraphs, ElementsAre("first.body"));
  EXPECT_EQ(graphs[2].name(), "first.body#2");
  EXPECT_THAT(titles(graphs[3]), ElementsAre("Input x", "Add ", "Output y"));
}

TEST(Plot, DropsTheEdgesOfANodeThatTheParserLeavesOut) {
  struct WithoutInputs : DefaultParser {
    Parsed parse(const OperatorNode& node, Scope& scope) const override {
      return node.inputs().empty() ? Parsed() : DefaultParser::parse(node, scope);
    }
  };
  const VizGraph graph = parsed(residual_block(), WithoutInputs())[0];
  EXPECT_THAT(titles(graph), ElementsAre("Convolution conv", "Add sum", "Output y"));
  EXPECT_EQ(graph.edges().size(), 2);
}

TEST(VizGraph, RefusesARepeatedIdentityAndALooseEdge) {
  VizGraph graph("g");
  graph.node({"a", "A", ""});
  EXPECT_THAT([&] { graph.node({"a", "B", ""}); }, fails_with<Error>("got 'a' twice"));
  EXPECT_THAT([&] { graph.edge({"a", "b"}); }, fails_with<Error>("has no node 'b'"));
}

TEST(UniqueNames, AvoidsNamesThatLookNumbered) {
  detail::UniqueNames names;
  EXPECT_EQ(names.take("a#2"), "a#2");
  EXPECT_EQ(names.take("a"), "a");
  EXPECT_EQ(names.take("a"), "a#3");
}

TEST(Label, CutsOnlyBeyondSixtyCharactersAndNeverInsideOne) {
  const auto times = [](int count) {
    std::string text;
    while (count-- > 0) text += "é";
    return text;
  };
  EXPECT_EQ(label(times(60)), times(60));
  EXPECT_EQ(label("a" + times(59) + "z"), "a" + times(28) + "…" + times(29) + "z");
  EXPECT_LT(label(std::string(100'000, '\x80')).size(), 1000);
  EXPECT_EQ(label("abc", 1), "…");
}

}  // namespace
}  // namespace graft::viz
