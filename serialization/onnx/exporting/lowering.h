// From graft's operators to ONNX's.
#pragma once

#include "graft/graph/network.h"

namespace graft::serialization::exporting {

struct LoweredModel {
  /// Of sources and `Spelled` nodes alone.
  Network network;
  /// What graft's own operators knew of the outputs.
  std::vector<TensorType> output_types;
};

/// An input that takes any shape gets the rank of the tensor that it was made with.
LoweredModel lower_model(const Network& network);

/// The same for a subgraph, whose last inputs stand for `captured`.
Network lower_body(const Network& body, std::span<const SymbolVar> captured);

}  // namespace graft::serialization::exporting
