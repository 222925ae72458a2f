// What a network takes and gives, and changing that without editing its file.
#pragma once

#include <string>
#include <vector>

#include "graft/graph/network.h"
#include "graft/serialization/import_options.h"

namespace graft {

/// An input or an output.
struct TensorInfo {
  std::string name;
  TensorType type;
};

/// In the order that runs take them.
std::vector<TensorInfo> inputs_of(const Network& network);
/// Without those that are computed only for their effect.
std::vector<TensorInfo> outputs_of(const Network& network);

/// The part of `network` between named tensors, inner ones too. Those in `inputs` are fed instead
/// of computed, and come after the network's own inputs, of which only the needed ones stay. Unless
/// `outputs` is empty, it replaces the network's own.
Network cut(const Network& network, const std::vector<std::string>& inputs,
            const std::vector<std::string>& outputs);

/// `network` with the shapes and element types that `options` give to its inputs.
Network with_input_types(const Network& network, const serialization::ImportOptions& options);

}  // namespace graft
