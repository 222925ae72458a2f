#pragma once

#include "graft/serialization/onnx/model.h"

namespace graft::serialization::onnx {

/// The graph's nodes, each after those whose outputs it or its subgraphs read, and otherwise as
/// stored. Throws `FileError` on a cycle.
std::vector<const Node*> order_nodes(const Graph& graph);

/// The graphs among the node's attributes.
std::vector<const Graph*> subgraphs_of(const Node& node);

}  // namespace graft::serialization::onnx
