// Bringing the weights of a segment into the formats that its kernels asked for.
#pragma once

#include <functional>

#include "graft/graph/plan.h"

namespace graft {

/// Calls `pack(i)` for each i below `count`, on up to `threads` threads, under the caller's limits.
void pack_in_parallel(size_t count, int threads, const std::function<void(size_t)>& pack);

/// Fills the packed copies of the segment's constants that nobody has filled yet.
void pack_constants(const Segment& segment, int threads);

}  // namespace graft
