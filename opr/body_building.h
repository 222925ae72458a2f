// Internal. Lists of variables, for the rules that build subgraphs.
#pragma once

#include "graft/opr/control_flow.h"

namespace graft::opr {

SymbolVarArray joined(std::initializer_list<SymbolVarArray> lists);
std::vector<TensorType> types_of(const SymbolVarArray& vars);

/// The places of the floating-point variables, from `first` on.
std::vector<size_t> real_places(std::span<const SymbolVar> vars, size_t first = 0);
SymbolVarArray picked(std::span<const SymbolVar> vars, const std::vector<size_t>& places);

/// The gradients for the `places` of `inputs` of what `function` makes of them, each as if the
/// other inputs did not depend on it. A null seed is zero.
SymbolVarArray partial_gradients(const BodyBuilder& function, const SymbolVarArray& inputs,
                                 std::span<const SymbolVar> seeds,
                                 const std::vector<size_t>& places);

/// What holds of a tensor that has one shape or the other. Symbols mean nothing outside their own
/// graph, so only numbers are kept.
Shape either_shape(const Shape& a, const Shape& b);

}  // namespace graft::opr
