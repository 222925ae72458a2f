// Convolution by `PairedGemm`, for a filter that is packed once.
#pragma once

#include "graft/dnn/convolution_planar.h"

namespace graft::dnn {

extern const PlanarAlgorithm paired_convolution;

}  // namespace graft::dnn
