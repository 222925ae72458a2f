// Convolution of stride 1 by Winograd's F(m×m, 3×3), for an m of 2, 4 or 6, and by F(4×4, 5×5).
//
// They multiply 2.25, 4, 5.1 and 6.25 times less than the direct method, with a filter 1.8, 4, 7.1
// and 2.6 times as large. Groups and a dilation are allowed.
// An infinity or NaN in the input spoils every output of the tiles that read it.
#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

extern const PlanarAlgorithm winograd2_convolution;
extern const PlanarAlgorithm winograd4_convolution;
extern const PlanarAlgorithm winograd6_convolution;
extern const PlanarAlgorithm winograd5x5_convolution;

/// F(4×4, 3×3) for a large filter that changes between runs, on few tiles. Its transform, four
/// times its size, is made and used a panel at a time and so never goes to memory.
Priority streamed_winograd_priority(const PlanarConvolution& conv);
Kernel bind_streamed_winograd(const PlanarConvolution& conv);

}  // namespace graft::dnn
