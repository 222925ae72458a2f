// One row of a depthwise convolution's data gradient, in NHWC.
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

}  // namespace graft::dnn::simd
