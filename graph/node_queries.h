// Questions that passes, exporters and training all ask of nodes.
#pragma once

#include "graft/graph/network.h"
#include "graft/graph/node_table.h"

namespace graft {

template <class... Ops>
bool is_any(const OperatorNode& node) {
  return (node.same_type<Ops>() || ...);
}

/// False only if the network has none of these operators, outside its subgraphs. Looks at no node.
template <class... Ops>
bool may_hold(const Network& network) {
  return (network.graph->table().may_hold(Ops::signature.name) || ...);
}

/// Null unless `var` is a constant or a parameter.
inline std::shared_ptr<Weight> stored_weight(SymbolVar var) {
  const Source* source = var.owner().op().source();
  return source != nullptr ? source->weight : nullptr;
}

}  // namespace graft
