// Internal.
#pragma once

#include "graft/dnn/error.h"
#include "graft/graph/shape.h"

namespace graft::opr {

/// For the shape rule of a backward operator: throws if the gradient that it is given cannot have
/// the shape of the forward operator's output.
inline void check_gradient_shape(const Shape& output, const Shape& gradient) {
  GRAFT_CHECK(!differ(output, gradient), "expected a gradient of shape ", output, ", got ",
              gradient);
}

}  // namespace graft::opr
