#pragma once

#include <cstdint>

#include "graft/dnn/convolution_geometry.h"
#include "graft/dnn/simd/gemm.h"
#include "graft/dnn/window.h"

namespace graft::dnn::simd {

/// Neighbouring output rows of an NHWC depthwise convolution, or of one with groups so small that
/// a vector of outputs reads at most a vector of inputs.
struct DepthwiseRows {
  /// For each output row, the input row that each row of the filter reads, or null for padding.
  const float* const* inputs;
  /// For each vector of channels, each row of the filter and each column: one vector.
  const float* filter;
  int64_t filter_rows;
  ConvAxis width;
  int64_t input_channels;
  int64_t channels;
  int64_t rows;
  Destination output;
  /// Null without groups. Else the first input channel of each output's group, padded to whole
  /// vectors. The filter then has `group_inputs` rows in place of each, one for each input.
  const int32_t* sources;
  int64_t group_inputs;
};

struct DepthwiseKernel {
  void (*convolve)(const DepthwiseRows& rows);
  /// The floats in a vector.
  int64_t lanes;
};

/// The best version for this window, on the current instruction set.
DepthwiseKernel depthwise_kernel(const WindowAxis& width, bool has_groups);

/// Adds each window's taps, one to a run, times its pixel of the output's gradient to `sums`: an
/// aligned row for each tap, of `channels` padded to whole vectors.
using DepthwiseGradientFunction = void (*)(const RowSet& windows, const float* gradient,
                                           int64_t pixel_stride, int64_t channels, float* sums);

/// The version for the current instruction set.
DepthwiseGradientFunction depthwise_gradient_function();

}  // namespace graft::dnn::simd
