#include <unordered_set>

#include "graft/viz/parser.h"

namespace graft::viz {
namespace {

// Subgraphs wait in a queue until the network that holds them is done.
class Walk final : public Scope {
 public:
  Walk(Plotter& plotter, const Parser& parser) : plotter_(plotter), parser_(parser) {}

  void run(const Network& network, const std::string& name) {
    fill(plotter_.create_graph(name), network);
    for (; !waiting_.empty(); waiting_.pop_front()) {
      fill(*waiting_.front().second, waiting_.front().first.network());
    }
  }

  std::string identity(const OperatorNode& node) const override {
    const auto found = places_.find(&node);
    GRAFT_CHECK(found != places_.end(), node, " is not in the network that is being drawn");
    return cat(found->second);
  }

  bool is_output(const OperatorNode& node) const override { return outputs_.contains(&node); }

  std::string draw(const Subgraph& subgraph, const std::string& name) override {
    const auto [entry, is_new] = drawn_.try_emplace(&subgraph.network());
    if (is_new) {
      VizGraph& graph = plotter_.create_graph(name);
      entry->second = {subgraph, graph.name()};
      waiting_.emplace_back(subgraph, &graph);
    }
    return entry->second.second;
  }

 private:
  void fill(VizGraph& graph, const Network& network) {
    const std::vector<const OperatorNode*> nodes = network.nodes();
    // Assigned, since clearing costs as much as the largest network so far.
    places_ = Places();
    outputs_ = Nodes();
    for (const OperatorNode* node : nodes) places_.emplace(node, places_.size());
    for (const NamedVar& output : network.outputs) outputs_.insert(&output.var.owner());

    std::vector<VizEdge> edges;
    const auto add = [&](Parsed parsed) {
      if (parsed.node) graph.node(std::move(*parsed.node));
      for (VizEdge& edge : parsed.edges) edges.push_back(std::move(edge));
    };
    for (const OperatorNode* node : nodes) add(parser_.parse(*node, *this));
    for (size_t i = 0; i < network.outputs.size(); ++i) {
      add(parser_.parse_output(network.outputs[i], cat("output ", i), *this));
    }
    for (VizEdge& edge : edges) {
      if (graph.contains(edge.start) && graph.contains(edge.end)) graph.edge(std::move(edge));
    }
  }

  using Places = std::unordered_map<const OperatorNode*, size_t>;
  using Nodes = std::unordered_set<const OperatorNode*>;

  Plotter& plotter_;
  const Parser& parser_;
  Places places_;
  Nodes outputs_;
  std::deque<std::pair<Subgraph, VizGraph*>> waiting_;
  // Each entry holds its subgraph, so that no other can get the address.
  std::unordered_map<const Network*, std::pair<Subgraph, std::string>> drawn_;
};

}  // namespace

void plot(const Network& network, Plotter& plotter, const Parser& parser, const std::string& name) {
  Walk(plotter, parser).run(network, name);
}

}  // namespace graft::viz
