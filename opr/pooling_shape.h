// Internal.
#pragma once

#include "graft/dnn/pooling.h"
#include "graft/graph/shape.h"

namespace graft::opr {

/// Checks the parameters and the input against one another, and gives the output's shape.
Shape pooled_shape(const dnn::Pooling::Param& param, const TensorType& x);

}  // namespace graft::opr
