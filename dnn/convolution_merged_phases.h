// A transposed convolution whose strides divide its filter, as one forward convolution.
//
// All of its phases then read the same windows, so they are merely further output channels, which
// fill the vectors even where the result has a single channel. Band by band, those are spread out.
#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

/// `forward` is the convolution that is transposed, with the epilogue for its transpose.
Priority merged_phases_priority(const PlanarConvolution& forward);
Kernel bind_merged_phases(const PlanarConvolution& forward);

}  // namespace graft::dnn
