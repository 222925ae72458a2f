// What converters ask about their inputs.
#pragma once

#include "graft/serialization/importing/operands.h"
#include "graft/serialization/onnx/converter.h"

namespace graft::serialization::onnx {

/// The `known_value` of an input without which the node is unsupported. `what` names it: "the
/// axis".
HostTensorND required_value(const OnnxNode& node, SymbolVar var, std::string_view what);

/// The only element of such an input.
double required_number(const OnnxNode& node, SymbolVar var, std::string_view what);

/// The node is unsupported where the rank is unknown.
int required_rank(const OnnxNode& node, SymbolVar x);

/// A list that was an attribute in early opsets and is an input in later ones. Null if the node has
/// neither. Both forms are taken at any opset, since their meanings cannot be confused.
SymbolVar integer_list(OnnxNode& node, std::string_view attribute, size_t input);

/// All that the filter and the attribute "kernel_shape" say of the filter's shape.
Shape filter_shape(OnnxNode& node, SymbolVar filter);

}  // namespace graft::serialization::onnx
