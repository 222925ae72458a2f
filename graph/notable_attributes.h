#pragma once

#include "graft/graph/operator.h"

namespace graft {

/// The attributes worth showing: not those that have their default values, repeat the operator's
/// title or are subgraphs.
Attributes notable_attributes(const Operator& op);

}  // namespace graft
