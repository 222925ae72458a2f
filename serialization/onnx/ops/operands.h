// What converters ask about their inputs.
#pragma once

#include "graft/serialization/onnx/converter.h"

namespace graft::serialization::onnx {

/// The elements of `var` if it is a constant, or small and a few steps away from constants.
std::optional<HostTensorND> known_value(SymbolVar var);

/// The same, for an input without which the node is unsupported. `what` names it: "the axis".
HostTensorND required_value(const OnnxNode& node, SymbolVar var, std::string_view what);

/// The only element of such an input.
double required_number(const OnnxNode& node, SymbolVar var, std::string_view what);

/// The node is unsupported where the rank is unknown.
int required_rank(const OnnxNode& node, SymbolVar x);

/// Throws if `x` is known to have another rank. `what` names it: "input A".
void expect_rank(SymbolVar x, int rank, std::string_view what);

/// A list that was an attribute in early opsets and is an input in later ones. Null if the node has
/// neither. Both forms are taken at any opset, since their meanings cannot be confused.
SymbolVar integer_list(OnnxNode& node, std::string_view attribute, size_t input);

/// True if `var` is null, or sure to have no elements, which is how some opsets leave an input out.
bool is_absent(SymbolVar var);

/// `x` in the type that sums of it should be taken in: float32 for the 16-bit floats.
SymbolVar widened(SymbolVar x);

}  // namespace graft::serialization::onnx
