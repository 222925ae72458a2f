#pragma once

#include <cstdint>

namespace graft::dnn::simd {

/// Softmax, or its logarithm, along each of `rows` contiguous rows. `y` may be `x`.
using SoftmaxRowsFunction = void (*)(const float* x, float* y, int64_t rows, int64_t columns,
                                     bool logarithm);
SoftmaxRowsFunction softmax_rows_function();

/// The most columns that a `SoftmaxColumnsFunction` takes at once.
inline constexpr int64_t softmax_tile = 128;

/// The same down each column. A pitch is the distance between rows.
using SoftmaxColumnsFunction = void (*)(const float* x, int64_t x_pitch, float* y, int64_t y_pitch,
                                        int64_t rows, int64_t columns, bool logarithm);
SoftmaxColumnsFunction softmax_columns_function();

}  // namespace graft::dnn::simd
