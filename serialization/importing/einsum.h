#pragma once

#include "graft/graph/graph.h"

namespace graft::serialization {

/// NumPy's `einsum`, of one or more operands whose ranks are known.
SymbolVar einsum(std::string equation, const SymbolVarArray& operands);

}  // namespace graft::serialization
