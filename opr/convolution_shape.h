// Internal. The relation between the shapes of a convolution's input, filter and output.
#pragma once

#include "graft/dnn/convolution.h"
#include "graft/graph/shape.h"

namespace graft::opr {

/// Checks the parameters and the shapes against one another, and gives the output's shape.
Shape convolution_output_shape(const dnn::Convolution::Param& param, const Shape& x,
                               const Shape& filter);

/// The default shape of the input that gives an output of shape `y`.
Shape convolution_input_shape(const dnn::Convolution::Param& param, const Shape& y,
                              const Shape& filter);

}  // namespace graft::opr
