#pragma once

#include <cstdint>

namespace graft::dnn::simd {

/// `dnn::LayerNorm` of one row of x + addend. `addend`, `scale` and `bias` may be null, and `y` may
/// be `x` or `addend`.
using LayerNormFunction = void (*)(const float* x, const float* addend, const float* scale,
                                   const float* bias, float* y, int64_t size, float epsilon,
                                   bool centred);
LayerNormFunction layer_norm_function();

}  // namespace graft::dnn::simd
