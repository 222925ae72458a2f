#include "graft/viz/terminal.h"

#include <gmock/gmock.h>

#include <random>

#include "graft/test/viz/sample_networks.h"

namespace graft::viz {
namespace {

using testing::HasSubstr;

size_t count_of(std::string_view text, std::string_view piece) {
  size_t count = 0;
  for (size_t at = text.find(piece); at != text.npos; at = text.find(piece, at + 1)) ++count;
  return count;
}

TEST(TerminalPlotter, MarksASharedNodeInsteadOfRepeatingIt) {
  EXPECT_EQ(rendered(residual_block(), TerminalPlotter()),
            "● Output 'y'  float32[batch, 2, 8, 8]\n"
            "● Add 'sum'  float32[batch, 2, 8, 8]  m=3\n"
            "├─● a: Convolution 'conv'  float32[batch, 2, 8, 8]  <filter 2×2×1×1>\n"
            "│ ○ #1 Input 'x'\n"
            "● b: #1 Input 'x'  float32[batch, 2, 8, 8]\n");
}

TEST(TerminalPlotter, FollowsANodeWithItsSubgraph) {
  const std::string text = rendered(nested(1), TerminalPlotter());
  EXPECT_THAT(text, HasSubstr("● block 'first'  float32[4]  → graph 'first.body'\n"));
  EXPECT_THAT(text, HasSubstr("\ngraph 'first.body':\n● Output 'y'  float32[4]\n● Add"));
}

TEST(TerminalPlotter, KeepsHostileNamesText) {
  for (const auto& [name, shown] : hostile_names) {
    const std::string text = rendered(all_named(name), TerminalPlotter());
    EXPECT_EQ(count_of(text, "'" + shown + "'"), 3) << text;
    EXPECT_EQ(count_of(text, "\n"), 3) << text;
  }
}

TEST(TerminalPlotter, DrawsALongChainInLinearSpace) {
  constexpr size_t length = 100'000;
  const auto graph = ComputingGraph::make();
  const SymbolVar x = input(*graph, "x");
  SymbolVar y = x;
  for (size_t i = 0; i < length; ++i) y = i % 2 == 0 ? opr::Add::make(y, x) : opr::Add::make(x, y);
  const std::string text = rendered(network_of(graph, y), TerminalPlotter());
  EXPECT_EQ(count_of(text, "Add"), length);
  EXPECT_LT(text.size(), 100 * length);
}

TEST(TerminalPlotter, ShowsEachNodeOnceAndEachEdgeOnceInRandomGraphsWithCycles) {
  std::mt19937 random(7);
  for (int round = 0; round < 200; ++round) {
    TerminalPlotter plotter;
    VizGraph& graph = plotter.create_graph("g");
    const size_t nr_nodes = 1 + random() % 31;
    const size_t nr_edges = random() % 60;
    for (size_t n = 0; n < nr_nodes; ++n) graph.node({cat(n), "Node", cat('(', n, ')')});
    for (size_t e = 0; e < nr_edges; ++e) {
      graph.edge({cat(random() % nr_nodes), cat(random() % nr_nodes)});
    }
    const std::string text = plotter.render();
    for (size_t n = 0; n < nr_nodes; ++n) ASSERT_EQ(count_of(text, cat('(', n, ')')), 1) << text;
    const size_t nr_roots = count_of(text, "\n\n") + 1;
    ASSERT_EQ(count_of(text, "Node"), nr_edges + nr_roots) << text;
    ASSERT_EQ(count_of(text, "│ │ │ │ │ │ "), 0) << text;
  }
}

}  // namespace
}  // namespace graft::viz
