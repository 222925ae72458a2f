#pragma once

#include <cstdint>

namespace graft::dnn::simd {

/// Transposes a matrix of `rows` by `columns` that fits in the cache. A pitch is the distance
/// between rows. The two matrices must not overlap.
using TransposeFloatsFunction = void (*)(const float* from, int64_t from_pitch, float* to,
                                         int64_t to_pitch, int64_t rows, int64_t columns);
TransposeFloatsFunction transpose_floats_function();

}  // namespace graft::dnn::simd
