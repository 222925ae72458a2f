#pragma once

#include <cstdint>

namespace graft::dnn::simd {

/// sum = (a + b) + m. `sum` may be `a` or `b`.
using AddFunction = void (*)(const float* a, const float* b, float m, float* sum, int64_t count);

/// The version for the current instruction set.
AddFunction add_function();

}  // namespace graft::dnn::simd
