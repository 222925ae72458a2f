// Convolution by Winograd's method along the height, and directly along the width.
//
// It takes any filter height, stride and dilation, and so also one-dimensional convolutions and
// first layers, and multiplies up to 2.5 times less than the direct method. An infinity or NaN in
// the input spoils every output of the tiles that read it.
#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

extern const PlanarAlgorithm row_winograd_convolution;

}  // namespace graft::dnn
