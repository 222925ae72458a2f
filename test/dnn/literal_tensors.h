// Tensors that a test writes out.
#pragma once

#include "graft/graph/tensor.h"

namespace graft {

inline constexpr auto floats = HostTensorND::of<float>;

}  // namespace graft
