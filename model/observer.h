// Watching a run, kernel by kernel.
#pragma once

#include "graft/graph/context.h"

namespace graft {

/// An observer that ends the run at the first kernel whose result holds a NaN, with an error that
/// names its node: `model.context().set_observer(stop_at_nan)`.
void stop_at_nan(const StepReport& step);

}  // namespace graft
