// A graph with its interface: what a file holds, a pass rewrites and an executable is made from.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "graft/graph/graph.h"

namespace graft {

/// Outputs carry their own names, since two may be one variable.
struct NamedVar {
  std::string name;
  SymbolVar var;
  /// Computed only for its effect, such as an update: runs do not hand it out.
  bool discarded = false;
};

/// Copies share the graph, and `clone` makes another.
struct Network {
  std::shared_ptr<ComputingGraph> graph;
  /// The input nodes' variables, in the order that users give them. Some may be unused.
  SymbolVarArray inputs;
  std::vector<NamedVar> outputs;
  std::map<std::string, std::string> metadata;

  /// The network that computes `outputs`, with the inputs that they need in the order of their
  /// making. It does not keep their graph alive.
  static Network of(const SymbolVarArray& outputs);

  SymbolVarArray output_vars() const;
  /// The inputs' nodes and all that the outputs need, each after its inputs.
  std::vector<const OperatorNode*> nodes() const;
  /// The output, input or inner tensor called `name`. Throws if there is none.
  SymbolVar find(std::string_view name) const;

  /// Throws unless there are outputs, and `inputs` holds input nodes alone, each once, with all
  /// that the outputs need among them.
  void check_interface() const;

  /// The same nodes and names in a new graph, without those that nothing needs. Weights are shared.
  Network clone() const;
};

/// The nodes that `vars` need, each after its inputs and otherwise by `OperatorNode::sequence`.
std::vector<const OperatorNode*> topological_order(const SymbolVarArray& vars);

}  // namespace graft
