// Reverse-mode differentiation. A gradient is made of ordinary nodes, so it can be optimized, saved
// and differentiated again.
#pragma once

#include "graft/graph/node.h"

namespace graft {

/// The gradient of `loss`, which has one element, for `wrt`: any floating-point variable, inner
/// ones too. It has the shape of `wrt`, and is zero if the loss does not depend on it. Throws if an
/// operator between the two has no gradient rule.
SymbolVar grad(SymbolVar loss, SymbolVar wrt);
SymbolVarArray grad(SymbolVar loss, const SymbolVarArray& wrts);

/// The gradients of the sum of all `outputs[i] * seeds[i]`. A seed has its output's type and shape.
SymbolVarArray grad(const SymbolVarArray& outputs, const SymbolVarArray& seeds,
                    const SymbolVarArray& wrts);

/// MegEngine's spelling.
namespace cg {
using graft::grad;
}  // namespace cg

}  // namespace graft
