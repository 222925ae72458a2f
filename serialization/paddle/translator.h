#pragma once

#include "graft/graph/network.h"
#include "graft/serialization/import_options.h"
#include "graft/serialization/paddle/weights.h"

namespace graft::serialization::paddle {

/// The network that computes what `program` does. `options.warn` must not be empty.
Network translate(const Program& program, const Weights& weights, const ImportOptions& options);

}  // namespace graft::serialization::paddle
