#pragma once

#include "graft/graph/network.h"

namespace graft::train {

struct NewHead {
  Network network;
  /// The names of the new weight and bias.
  std::vector<std::string> weights;
};

/// Gives the last matrix product or convolution before the first output fresh weights for
/// `nr_classes`, uniform within 1 / sqrt(its inputs), and a bias of zero if it has one. Throws if
/// the output does not come from one such layer.
NewHead replace_head(const Network& network, int64_t nr_classes, uint64_t seed);

}  // namespace graft::train
