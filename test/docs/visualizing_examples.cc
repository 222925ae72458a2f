#include "graft/graft.h"
#include "graft/test/scratch_folder.h"

using namespace graft;
using testing::HasSubstr;

namespace {

Network small_network() {
  auto graph = ComputingGraph::make();
  auto x = opr::Host2DeviceCopy::make(*graph, TensorType{DType::Float32, {4}}, "x");
  Network network = Network::of({opr::Add::make(x, x, {}, "sum").rename("y")});
  network.graph = graph;
  return network;
}

struct DescribingParser : viz::DefaultParser {
  viz::Parsed parse(const OperatorNode& node, viz::Scope& scope) const override {
    viz::Parsed parsed = DefaultParser::parse(node, scope);
    if (parsed.node) parsed.node->detail = node.op().describe().description;
    return parsed;
  }
};

struct EdgeListPlotter : viz::Plotter {
  std::string render() const override {
    std::string text;
    for (const viz::VizGraph& graph : graphs()) {
      const auto name = [&](const std::string& identity) {
        return viz::label(graph.nodes()[graph.place_of(identity)].name);
      };
      for (const viz::VizEdge& edge : graph.edges()) {
        text += name(edge.start) + " -> " + name(edge.end) + "\n";
      }
    }
    return text;
  }
};

}  // namespace

TEST(Docs, DrawsANetwork) {
  const ScratchFolder folder;
  const Network network = small_network();

  draw(network, folder / "model.svg");

  viz::TerminalPlotter terminal;
  viz::plot(network, terminal);
  const std::string tree = terminal.render();

  EXPECT_THAT(read_file(folder / "model.svg"), HasSubstr(">sum</text>"));
  EXPECT_THAT(tree, HasSubstr("● Add 'sum'"));
}

TEST(Docs, DrawsTwoNetworksWithGraphvizAttributes) {
  const Network before = small_network();
  const Network after = Executable::make(before)->network();

  viz::GraphvizOptions options;
  options.graph_attr = {{"rankdir", "LR"}};
  options.get_node_attr = [](const viz::VizNode& node) -> viz::GraphvizAttributes {
    if (node.name == "sum") return {{"fillcolor", "gold"}};
    return {};
  };
  viz::GraphvizPlotter plotter(options);
  viz::plot(before, plotter, viz::DefaultParser(), "before");
  viz::plot(after, plotter, viz::DefaultParser(), "after");
  const std::string dot = plotter.render();

  for (const char* piece : {"LR", "gold", "before", "after"}) EXPECT_THAT(dot, HasSubstr(piece));
}

TEST(Docs, ReplacesTheParserAndThePlotter) {
  EdgeListPlotter plotter;
  viz::plot(small_network(), plotter, DescribingParser());
  EXPECT_EQ(plotter.render(), "x -> sum\nx -> sum\nsum -> y\n");
  EXPECT_EQ(plotter.graphs()[0].nodes()[1].detail, opr::Add::signature.description);
}
