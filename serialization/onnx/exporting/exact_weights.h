#pragma once

#include "graft/graph/network.h"

namespace graft::serialization::exporting {

/// Without VNNI, ONNX Runtime saturates the sum of two products of uint8 and int8 at 16 bits, but
/// is exact on two uint8 operands. This moves each int8 weight that could saturate, and its zero
/// points, up by 128 into uint8.
void avoid_saturation(Network& network);

}  // namespace graft::serialization::exporting
