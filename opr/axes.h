// Internal.
#pragma once

#include <bitset>
#include <vector>

#include "graft/dnn/layout.h"

namespace graft::opr {

/// The set of `axes` of a tensor of `rank`, where negative ones count from the back. Throws on one
/// that is out of range or repeated.
std::bitset<max_rank> axis_set(const std::vector<int64_t>& axes, int rank);

}  // namespace graft::opr
