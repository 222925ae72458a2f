#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

/// All of our ways to compute a planar convolution.
std::span<const PlanarAlgorithm* const> planar_convolutions();

}  // namespace graft::dnn
