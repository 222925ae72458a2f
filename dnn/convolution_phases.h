// The data gradient, or transposed convolution, as forward convolutions of the output's gradient.
//
// Pixels that lie a stride apart receive the same taps. Each such phase is a convolution of stride
// 1 with those taps, read backwards, so no inserted zeros are multiplied.
#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

/// The only phase of a data gradient. Empty unless it is planar and every stride is 1.
std::optional<PlanarConvolution> single_phase(const Convolution::Param& param,
                                              const Problem& problem);

/// For the other strides. Each phase takes the fastest of `algorithms`.
Priority phases_priority(const Convolution::Param& param, const Problem& problem,
                         std::span<const PlanarAlgorithm* const> algorithms);
Kernel bind_phases(const Convolution::Param& param, const Problem& problem,
                   std::span<const PlanarAlgorithm* const> algorithms);

}  // namespace graft::dnn
