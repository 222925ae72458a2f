#pragma once

#include <cstdint>

namespace graft::dnn::simd {

/// `result` may be `old` or `delta`.
using AddUpdateFunction = void (*)(float alpha, float beta, float bias, const float* old,
                                   const float* delta, float* result, int64_t count);

/// The version for the current instruction set.
AddUpdateFunction add_update_function();

}  // namespace graft::dnn::simd
