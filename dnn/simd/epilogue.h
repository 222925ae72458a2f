#pragma once

#include <cstdint>

#include "graft/dnn/epilogue.h"

namespace graft::dnn::simd {

/// values = activation(values + residual), in place. `residual` may be null.
using EpilogueFunction = void (*)(const Epilogue& epilogue, const float* residual, float* values,
                                  int64_t count);

/// The version for the current instruction set.
EpilogueFunction epilogue_function();

}  // namespace graft::dnn::simd
