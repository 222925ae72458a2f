// What the converters of any format ask about their inputs.
#pragma once

#include <optional>

#include "graft/graph/graph.h"

namespace graft::serialization {

/// The elements of `var` if it is a constant, or small and a few steps away from constants.
std::optional<HostTensorND> known_value(SymbolVar var);

/// Throws if `x` is known to have another rank. `what` names it: "input A".
void expect_rank(SymbolVar x, int rank, std::string_view what);

/// True if `var` is null, or sure to have no elements, which is how some opsets leave an input out.
bool is_absent(SymbolVar var);

/// `x` in the type that sums of it should be taken in: float32 for the 16-bit floats.
SymbolVar widened(SymbolVar x);

}  // namespace graft::serialization
