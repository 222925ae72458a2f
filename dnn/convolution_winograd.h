// 3×3 convolution of stride 1 by Winograd's F(m×m, 3×3), for an m of 2 or 4.
//
// It multiplies 2.25 or 4 times less than the direct method, with a filter 1.8 or 4 times as large.
// An infinity or NaN in the input spoils every output of the tiles that read it.
#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

extern const PlanarAlgorithm winograd2_convolution;
extern const PlanarAlgorithm winograd4_convolution;

}  // namespace graft::dnn
