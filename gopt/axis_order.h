// The orders of axes that `opr::Transpose` takes.
#pragma once

#include "graft/graph/node.h"

namespace graft::gopt {

using Order = std::vector<int64_t>;

/// That of the `Transpose` that makes `transposed`.
const Order& order_of(SymbolVar transposed);

Order identity_order(int rank);

/// From NCHW to NHWC, for images of any rank.
Order channels_last_order(int rank);

/// Swaps the last two axes of `x`, whose rank must be known.
Order matrix_transposition(SymbolVar x);

/// `first` and then `second`, where an empty order, given or returned, changes nothing.
Order composed(const Order& first, const Order& second);

}  // namespace graft::gopt
