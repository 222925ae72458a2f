// Internal.
#pragma once

#include "graft/graph/binder.h"

namespace graft::opr {

/// Runs a `Loop`, or with `appended` an `AppendingLoop`.
DynamicKernel loop_kernel(size_t nr_carried, const std::vector<int64_t>& appended = {});

/// Lets go of the last run's results, so that the bodies' contexts can use that memory again.
void release(std::span<HostTensorND> outputs);

}  // namespace graft::opr
