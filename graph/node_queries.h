// Questions that passes, exporters and training all ask of nodes.
#pragma once

#include "graft/graph/operator.h"

namespace graft {

template <class... Ops>
bool is_any(const OperatorNode& node) {
  return (node.same_type<Ops>() || ...);
}

/// Null unless `var` is a constant or a parameter.
inline std::shared_ptr<Weight> stored_weight(SymbolVar var) {
  const Source* source = var.owner().op().source();
  return source != nullptr ? source->weight : nullptr;
}

}  // namespace graft
