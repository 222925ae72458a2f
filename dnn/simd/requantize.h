// The loops that end in a `Requantization`, each with its own source of real values.
#pragma once

#include "graft/dnn/pooling_geometry.h"
#include "graft/dnn/requantization.h"

namespace graft::dnn::simd {

/// A `Requantization` as the loops want it.
struct Requantizer {
  Requantizer(const Requantization& requantization, DType residual_type);

  Requantization steps;
  DType residual_dtype;
  /// False where the limits below do all that the activation and the factor would.
  bool activates;
  /// The largest value before the zero point is added, and the least one as a uint8.
  float top = 0;
  uint8_t bottom = 0;
};

/// Where a run of results goes, and the residual under it.
struct Results {
  void* output;
  const void* residual = nullptr;
};

/// Sums of `rows` by `columns`. The pointers are those of the first column, and `bias` and
/// `row_scales` may be null.
struct SumBlock {
  const int32_t* sums;
  int64_t sums_stride;
  int64_t rows;
  int64_t columns;
  const float* scales;
  const float* bias;
  const float* row_scales;
  int64_t row_scales_stride;
  /// Of the output and the residual, in elements.
  int64_t stride;
};

/// 8-bit values that stand for (value - zero) * scale.
struct ScaledBytes {
  const void* values;
  DType dtype;
  int32_t zero;
  float scale;
};

/// The least and the largest of 0 and some floats, or NaN if one of them is.
struct FloatRange {
  float low = 0;
  float high = 0;
};

struct RequantizeFunctions {
  void (*sums)(const Requantizer&, const SumBlock&, Results);
  void (*bytes)(const Requantizer&, const ScaledBytes&, int64_t count, Results);
  /// The mean over one window of an image, for each of its channels.
  void (*means)(const Requantizer&, const ScaledBytes& image, const WindowBox&, int64_t channels,
                Results);
  /// `dnn::Quantize` with ties to even, to the requantizer's type and zero point.
  void (*floats)(const Requantizer&, const float* x, float scale, int64_t count, void* output);
  FloatRange (*range)(const float* x, int64_t count);
};

RequantizeFunctions requantize_functions();

}  // namespace graft::dnn::simd
