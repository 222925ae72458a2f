// Telling a model's weights from its other constants, which files do not mark.
#pragma once

#include "graft/graph/network.h"
#include "graft/train/options.h"

namespace graft::train {

/// By `VarNode::id`: whether a variable follows from the elements of the network's inputs.
std::vector<bool> find_activations(const Network& network);

/// The constants and parameters to train for the first output, as the globs of `options` say, and
/// those named in `always`. Throws if a glob matches nothing, or if nothing is left.
SymbolVarArray choose_weights(const Network& network, const TrainOptions& options,
                              const std::vector<std::string>& always);

}  // namespace graft::train
