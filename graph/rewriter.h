// Changing a network. Nodes are immutable, so a rewrite builds new ones and moves the outputs.
#pragma once

#include "graft/graph/network.h"

namespace graft {

/// One sweep over a network, from inputs to outputs:
///
///   Rewriter rewriter(network);
///   rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
///     if (!is_redundant(node)) return {};
///     return {rewriter.get(node.input(0))};
///   });
class Rewriter {
 public:
  /// Gives what replaces each output of an old node, or nothing to keep it.
  using Visitor = std::function<SymbolVarArray(const OperatorNode& node)>;

  /// With `target`, the result is built in that graph instead of the network's own.
  explicit Rewriter(Network& network, std::shared_ptr<ComputingGraph> target = nullptr);

  /// The old nodes, in the order of their visits.
  const std::vector<const OperatorNode*>& nodes() const { return nodes_; }
  /// How often the elements of an old variable are needed, by nodes or as outputs of the network.
  size_t nr_readers(SymbolVar old_var) const;

  /// What has become of a variable whose node was visited.
  SymbolVar get(SymbolVar old_var) const;
  SymbolVarArray get(const SymbolVarArray& old_vars) const;

  /// Visits each node, and updates the network unless something throws. New nodes inherit the
  /// visited node's name and place, and replacements its outputs' names. A replacement of another
  /// type or shape is refused. Returns whether any node was replaced.
  bool run(const Visitor& visit = nullptr);

  /// For a visitor: the old node's operator on what has become of its inputs.
  const OperatorNode& copy(const OperatorNode& node) const;

 private:
  void record(const OperatorNode& node, const SymbolVarArray& replacements);

  Network& network_;
  std::shared_ptr<ComputingGraph> target_;
  std::vector<const OperatorNode*> nodes_;
  // Both by `VarNode::id`.
  std::vector<size_t> nr_readers_;
  SymbolVarArray replacements_;
};

}  // namespace graft
