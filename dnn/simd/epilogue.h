// An epilogue in two parts: what kernels apply in registers, and a pass for the rest.
#pragma once

#include <cstdint>
#include <limits>

#include "graft/dnn/epilogue.h"

namespace graft::dnn::simd {

/// Where a kernel's results go: data = clamp(result + bias + addend, low, high). `bias` has a value
/// for each column. `addend` is laid out like `data`, and may be `data`. Either may be null.
struct Destination {
  float* data;
  /// The distance between rows, or pixels.
  int64_t stride;
  const float* bias = nullptr;
  const float* addend = nullptr;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  /// The part that starts at a row and a column.
  Destination at(int64_t row, int64_t column) const {
    Destination part = *this;
    part.data += row * stride + column;
    if (bias != nullptr) part.bias += column;
    if (addend != nullptr) part.addend += row * stride + column;
    return part;
  }
};

/// values = activation(values + residual), in place, on `rows` runs of `columns` values that lie
/// `stride` apart. `residual` may be null.
using EpilogueFunction = void (*)(const Epilogue& epilogue, const float* residual, float* values,
                                  int64_t columns, int64_t rows, int64_t stride);

/// The version for the current instruction set.
EpilogueFunction epilogue_function();

}  // namespace graft::dnn::simd
