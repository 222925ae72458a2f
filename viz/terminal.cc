#include "graft/viz/terminal.h"

#include "graft/dnn/text.h"

namespace graft::viz {
namespace {

constexpr size_t longest_detail = 100;

std::string heading(const VizNode& node) {
  return cat(label(node.type_name), node.name.empty() ? "" : cat(" '", label(node.name), '\''));
}

std::string particulars(const VizNode& node) {
  std::string text;
  for (const VizType& type : node.types) text += "  " + label(type.to_string(), longest_detail);
  for (const VizWeight& weight : node.weights) {
    text += cat("  <", label(weight.role), ' ', label(weight.summary), '>');
  }
  for (const std::string_view line : node.detail_lines()) {
    text += "  " + label(line, longest_detail);
  }
  for (const std::string& name : node.subgraphs) text += cat("  → graph '", label(name), '\'');
  return text;
}

// A branch is never larger than the trunk beside it, so lines are at most log2(nodes) + 1 deep.
class Tree {
 public:
  explicit Tree(const VizGraph& graph)
      : graph_(graph), inbound_(graph.inbound_edges()), states_(graph.nodes().size()) {
    for (const VizEdge& edge : graph.edges()) ++states_[graph.place_of(edge.start)].nr_readers;
  }

  void print(std::string& text) {
    for (size_t node = 0; node < states_.size(); ++node) {
      if (states_[node].nr_readers == 0) print_from(node, text);
    }
    // What is left feeds a cycle, which a parser may draw.
    for (size_t node = states_.size(); node-- > 0;) {
      if (states_[node].size > 0) continue;
      ++states_[node].nr_readers;
      print_from(node, text);
    }
  }

 private:
  struct State {
    size_t nr_readers = 0;
    // The edge at which the node is shown in full. Null for a root.
    const VizEdge* home = nullptr;
    // The number of nodes in its subtree, or 0 until a tree has reached it.
    size_t size = 0;
    size_t number = 0;
  };

  struct Line {
    size_t node;
    const VizEdge* edge = nullptr;
    size_t depth = 0;
    bool branches = false;
  };

  // Breadth first, so that a shortcut stays on the trunk and the block that it skips branches off.
  void span_from(size_t root) {
    std::vector<size_t> order = {root};
    states_[root].size = 1;
    for (size_t done = 0; done < order.size(); ++done) {
      for (const VizEdge* edge : inbound_[order[done]]) {
        const size_t input = graph_.place_of(edge->start);
        if (states_[input].size > 0) continue;
        states_[input].size = 1;
        states_[input].home = edge;
        order.push_back(input);
      }
    }
    for (size_t i = order.size(); i-- > 1;) {
      const State& state = states_[order[i]];
      states_[graph_.place_of(state.home->end)].size += state.size;
    }
  }

  size_t size_behind(const VizEdge* edge) const {
    const State& state = states_[graph_.place_of(edge->start)];
    return state.home == edge ? state.size : 0;
  }

  void print_from(size_t root, std::string& text) {
    if (!text.empty()) text += '\n';
    span_from(root);
    for (std::vector<Line> stack = {{root}}; !stack.empty();) {
      const Line line = stack.back();
      stack.pop_back();
      const bool is_home = states_[line.node].home == line.edge;
      text += line_text(line, is_home);
      const std::vector<const VizEdge*>& edges = inbound_[line.node];
      if (!is_home || edges.empty()) continue;
      const VizEdge* trunk = edges.back();
      for (const VizEdge* edge : edges) {
        if (size_behind(edge) > size_behind(trunk)) trunk = edge;
      }
      stack.push_back({graph_.place_of(trunk->start), trunk, line.depth});
      for (size_t i = edges.size(); i-- > 0;) {
        if (edges[i] == trunk) continue;
        stack.push_back({graph_.place_of(edges[i]->start), edges[i], line.depth + 1, true});
      }
    }
  }

  std::string line_text(const Line& line, bool is_home) {
    const VizNode& node = graph_.nodes()[line.node];
    State& state = states_[line.node];
    std::string text;
    for (size_t level = 1; level <= line.depth; ++level) {
      text += line.branches && level == line.depth ? "├─" : "│ ";
    }
    text += is_home ? "● " : "○ ";
    const VizEdge* edge = line.edge;
    if (edge != nullptr && !edge->role.empty() && inbound_[graph_.place_of(edge->end)].size() > 1) {
      text += label(edge->role) + ": ";
    }
    if (edge != nullptr && node.types.size() > 1) text += cat("result ", edge->output, " of ");
    if (state.nr_readers > 1) {
      if (state.number == 0) state.number = ++nr_numbered_;
      text += cat('#', state.number, ' ');
    }
    return cat(text, heading(node), is_home ? particulars(node) : "", '\n');
  }

  const VizGraph& graph_;
  std::vector<std::vector<const VizEdge*>> inbound_;
  std::vector<State> states_;
  size_t nr_numbered_ = 0;
};

}  // namespace

std::string TerminalPlotter::render() const {
  std::string text;
  for (const VizGraph& graph : graphs()) {
    if (!text.empty()) text += '\n';
    if (graphs().size() > 1) text += cat("graph '", label(graph.name()), "':\n");
    std::string trees;
    Tree(graph).print(trees);
    text += trees;
  }
  return text;
}

}  // namespace graft::viz
