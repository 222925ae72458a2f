// The data gradient, or transposed convolution, as forward convolutions of the output's gradient.
//
// Pixels that lie a stride apart receive the same taps. Each such phase is a convolution of stride
// 1 with those taps, read backwards, so no inserted zeros are multiplied.
#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

/// The only phase, if every stride is 1. `forward` is the convolution that is transposed, with the
/// epilogue for its transpose.
std::optional<PlanarConvolution> single_phase(const PlanarConvolution& forward);

/// For the other strides. Each phase takes the fastest algorithm.
Priority phases_priority(const PlanarConvolution& forward);
Kernel bind_phases(const PlanarConvolution& forward);

}  // namespace graft::dnn
