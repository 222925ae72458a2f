#include "graft/serialization/onnx/node_order.h"

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "graft/dnn/error.h"

namespace graft::serialization::onnx {
namespace {

using Names = std::vector<std::string_view>;
using Edges = std::vector<std::vector<size_t>>;

void add_reads(const Node& node, Names& names);

// The names that a subgraph reads and does not define.
void add_captures(const Graph& graph, Names& names) {
  std::unordered_set<std::string_view> own;
  Names reads;
  for (const Port& input : graph.inputs) own.insert(input.name);
  for (const StoredTensor& initializer : graph.initializers) own.insert(initializer.name);
  for (const Node& node : graph.nodes) {
    own.insert(node.outputs.begin(), node.outputs.end());
    add_reads(node, reads);
  }
  for (const Port& output : graph.outputs) reads.push_back(output.name);
  for (const std::string_view name : reads) {
    if (!own.contains(name)) names.push_back(name);
  }
}

void add_reads(const Node& node, Names& names) {
  names.insert(names.end(), node.inputs.begin(), node.inputs.end());
  for (const Graph* subgraph : subgraphs_of(node)) add_captures(*subgraph, names);
}

// For each node, those that it needs.
Edges producers_of(const Graph& graph) {
  std::unordered_map<std::string_view, size_t> makers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& output : graph.nodes[i].outputs) {
      if (!output.empty() && !makers.try_emplace(output, i).second) {
        fail<FileError>("the tensor ", quote(output), " is defined twice");
      }
    }
  }
  Edges producers(graph.nodes.size());
  Names reads;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    reads.clear();
    add_reads(graph.nodes[i], reads);
    for (const std::string_view name : reads) {
      if (const auto maker = makers.find(name); maker != makers.end()) {
        producers[i].push_back(maker->second);
      }
    }
  }
  return producers;
}

// Every node that still waits does so for another, so following them ends on a cycle.
[[noreturn]] void fail_cycle(const Graph& graph, const Edges& producers,
                             const std::vector<size_t>& waiting) {
  size_t at =
      std::ranges::find_if(waiting, [](size_t count) { return count > 0; }) - waiting.begin();
  for (std::vector<bool> seen(waiting.size()); !seen[at];) {
    seen[at] = true;
    at = *std::ranges::find_if(producers[at], [&](size_t node) { return waiting[node] > 0; });
  }
  const Node& node = graph.nodes[at];
  fail<FileError>("the graph has a cycle: ", printable(node.op_type), ' ', quote(node.label()),
                  " depends on its own output");
}

}  // namespace

std::vector<const Graph*> subgraphs_of(const Node& node) {
  std::vector<const Graph*> graphs;
  for (const Attribute& attribute : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute.value)) {
      graphs.push_back(graph->get());
    }
  }
  return graphs;
}

std::vector<const Node*> order_nodes(const Graph& graph) {
  const Edges producers = producers_of(graph);
  Edges readers(producers.size());
  std::vector<size_t> waiting(producers.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < producers.size(); ++i) {
    waiting[i] = producers[i].size();
    if (waiting[i] == 0) ready.push(i);
    for (const size_t producer : producers[i]) readers[producer].push_back(i);
  }
  std::vector<const Node*> order;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    order.push_back(&graph.nodes[next]);
    for (const size_t reader : readers[next]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  if (order.size() < graph.nodes.size()) fail_cycle(graph, producers, waiting);
  return order;
}

}  // namespace graft::serialization::onnx
