// A depthwise convolution's gradients in NHWC, a row at a time.
#pragma once

#include <cstdint>
#include <span>

namespace graft::dnn::simd {

/// Offsets along one axis, in floats: of a pixel of the output's gradient, and of its weights.
struct GatheredTap {
  int64_t gradient;
  int64_t filter;
};

/// A pixel of the result has a tap for each pair of one of `rows` and one of its own `columns`.
struct GatheredRow {
  const float* gradient;
  const float* filter;
  int64_t channels;
  std::span<const GatheredTap> rows;
  std::span<const GatheredTap> columns;
  /// For each pixel, where its columns end.
  std::span<const int64_t> ends;
};

inline constexpr int64_t most_gathered_taps = 64;

using DepthwiseGatherFunction = void (*)(const GatheredRow& row, float* result);

/// The version for the current instruction set.
DepthwiseGatherFunction depthwise_gather_function();

/// One output row's share of a 3×3 filter's gradient.
struct FilterGradientRow {
  /// The three input rows that it reads. Padding is a row of zeros.
  const float* inputs[3];
  const float* gradient;
  int64_t channels;
  /// In pixels.
  int64_t input_width;
  int64_t output_width;
  int64_t stride;
  int64_t pad;
  /// The input and the gradient that the next row adds, which are fetched meanwhile.
  std::span<const float> next_input;
  std::span<const float> next_gradient;
};

/// Adds to `sums`: for each tap an aligned row, `pitch` floats apart, padded to whole vectors.
using FilterGradientRowFunction = void (*)(const FilterGradientRow& row, float* sums,
                                           int64_t pitch);
FilterGradientRowFunction filter_gradient_row_function();

}  // namespace graft::dnn::simd
