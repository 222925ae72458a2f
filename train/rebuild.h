#pragma once

#include <functional>

#include "graft/graph/network.h"

namespace graft::train {

/// Gives what replaces each output of `node` in `graph`, or nothing for the same operator on
/// `inputs`, which it may change. They are what has become of the node's own.
using Builder = std::function<SymbolVarArray(ComputingGraph& graph, const OperatorNode& node,
                                             SymbolVarArray& inputs)>;

/// A copy of `network` in a new graph, with its names. Unlike with a `Rewriter`, shapes may change.
Network rebuild(const Network& network, const Builder& build);

/// The elements of an integer variable, if they are known and the same in its copy. A shape that is
/// computed from the tensors follows them by itself, and one that is spelled out does not.
std::optional<std::vector<int64_t>> unchanged_integers(SymbolVar old_var, SymbolVar copy);

}  // namespace graft::train
