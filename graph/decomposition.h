#pragma once

#include "graft/graph/network.h"

namespace graft {

/// Replaces the nodes of composite operators by their decompositions, until none is left. With
/// `all`, so it does for every operator that has one.
void decompose_nodes(Network& network, bool all = false);

}  // namespace graft
