#include "graft/train/rebuild.h"

#include <algorithm>

#include "graft/graph/operator.h"

namespace graft::train {

Network rebuild(const Network& network, const Builder& build) {
  Network result = network;
  result.graph = ComputingGraph::make();
  SymbolVarArray copies(network.graph->nr_vars());
  for (const OperatorNode* node : network.nodes()) {
    SymbolVarArray inputs;
    for (const SymbolVar input : node->inputs()) inputs.push_back(copies[input->id()]);
    const ComputingGraph::Origin origin(*result.graph, *node);
    SymbolVarArray made = build(*result.graph, *node, inputs);
    if (made.empty()) made = result.graph->insert(node->shared_op(), inputs).outputs();
    for (const SymbolVar old_var : node->outputs()) {
      const SymbolVar var = copies[old_var->id()] = made.at(old_var->index());
      for (const std::string& name : old_var->names()) var->add_name(name);
      // A name that was made from a node's id would change with the graph.
      if (node->inputs().empty() && std::ranges::count(network.inputs, old_var) > 0) {
        var->add_name(old_var.name());
      }
    }
  }
  for (SymbolVar& input : result.inputs) input = copies[input->id()];
  for (NamedVar& output : result.outputs) output.var = copies[output.var->id()];
  return result;
}

std::optional<std::vector<int64_t>> unchanged_integers(SymbolVar old_var, SymbolVar copy) {
  const std::array facts = {&old_var->facts(), &copy->facts()};
  const Inference both(facts);
  return both.integers(0) == both.integers(1) ? both.integers(0) : std::nullopt;
}

}  // namespace graft::train
