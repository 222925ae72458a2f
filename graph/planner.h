// Turning a schedule and the shapes at hand into a segment of a plan.
#pragma once

#include "graft/graph/program.h"

namespace graft {

/// The first segment, with `arrived` holding the inputs; or the one after `previous`, with
/// `arrived` holding its kernel's outputs or, without a kernel, the tensors that it read. The
/// segment depends on their types and shapes, and on the elements of those that shape rules read.
std::shared_ptr<const Segment> plan_segment(const Executable& executable, const Boundary* previous,
                                            std::span<const HostTensorND* const> arrived,
                                            int threads);

}  // namespace graft
