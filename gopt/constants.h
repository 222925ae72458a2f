// Computing with constants while a pass runs.
#pragma once

#include "graft/graph/network.h"

namespace graft::gopt {

/// The pass that computes what depends only on constants and on known shapes.
void fold_constants(Network& network, const CompileOptions& options);

/// `var` as a constant if its node reads only constants, or else `var` itself. A weight's name
/// passes to the result.
SymbolVar folded(SymbolVar var, int threads = 1);

/// `x` in another shape. A constant stays one, and shares its elements.
SymbolVar reshaped(SymbolVar x, const TensorShape& shape);

}  // namespace graft::gopt
