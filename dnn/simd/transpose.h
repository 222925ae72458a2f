#pragma once

#include <cstddef>
#include <cstdint>

namespace graft::dnn::simd {

/// target[row][column] = source[column][row], for elements of four bytes. Strides are in bytes.
/// Returns false, having done nothing, if the block is too thin for vectors.
using TransposeFunction = bool (*)(const std::byte* source, int64_t source_stride,
                                   std::byte* target, int64_t target_stride, int64_t rows,
                                   int64_t columns);

TransposeFunction transpose_function();

}  // namespace graft::dnn::simd
