#include "graft/graph/network.h"

#include <algorithm>

#include "graft/graph/node_table.h"
#include "graft/graph/rewriter.h"
#include "graft/graph/suggestion.h"

namespace graft {

std::vector<const OperatorNode*> topological_order(const SymbolVarArray& vars) {
  if (vars.empty()) return {};
  const NodeTable& table = vars.front().graph().table();
  return table.nodes(table.order(vars));
}

Network Network::of(const SymbolVarArray& outputs) {
  GRAFT_CHECK(!outputs.empty(), "expected at least one output, got none");
  Network network;
  network.graph = {std::shared_ptr<void>(), &outputs.front().graph()};
  for (const SymbolVar output : outputs) network.outputs.push_back({output.name(), output});
  for (const OperatorNode* node : topological_order(outputs)) {
    const Source* source = node->op().source();
    if (source && source->kind == Source::Kind::Input) network.inputs.push_back(node->output());
  }
  return network;
}

SymbolVarArray Network::output_vars() const {
  SymbolVarArray vars;
  for (const NamedVar& output : outputs) vars.push_back(output.var);
  return vars;
}

std::vector<const OperatorNode*> Network::nodes() const {
  SymbolVarArray vars = output_vars();
  vars.insert(vars.end(), inputs.begin(), inputs.end());
  return topological_order(vars);
}

SymbolVar Network::find(std::string_view name) const {
  std::vector<std::string> known;
  for (const NamedVar& output : outputs) {
    if (output.name == name) return output.var;
    known.push_back(output.name);
  }
  // Nodes that no output needs come last, since a rewrite leaves namesakes behind.
  std::vector<const OperatorNode*> candidates = nodes();
  for (const OperatorNode& node : graph->nodes()) candidates.push_back(&node);
  for (const OperatorNode* node : candidates) {
    for (const SymbolVar var : node->outputs()) {
      if (std::ranges::find(var->names(), name) != var->names().end()) return var;
      known.insert(known.end(), var->names().begin(), var->names().end());
    }
  }
  std::ranges::sort(known);
  known.erase(std::unique(known.begin(), known.end()), known.end());
  fail("there is no tensor named ", quote(name), suggestion(name, known));
}

void Network::check_interface() const {
  GRAFT_CHECK(!outputs.empty(), "expected at least one output, got none");
  std::unordered_map<const OperatorNode*, int> listed;
  for (const SymbolVar input : inputs) ++listed[&input.owner()];
  for (const OperatorNode* node : nodes()) {
    const Source* source = node->op().source();
    const bool is_input = source != nullptr && source->kind == Source::Kind::Input;
    const int count = listed.contains(node) ? listed[node] : 0;
    GRAFT_CHECK(count == (is_input ? 1 : 0), "expected ", *node, is_input ? " once" : " nowhere",
                " among the network's inputs, got it ", count, count == 1 ? " time" : " times");
  }
}

Network Network::clone() const {
  Network copy = *this;
  Rewriter(copy, ComputingGraph::make()).run();
  return copy;
}

}  // namespace graft
