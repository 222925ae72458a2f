#pragma once

#include <cstdint>

#include "graft/dnn/convolution_geometry.h"
#include "graft/dnn/simd/gemm.h"

namespace graft::dnn::simd {

/// Neighbouring output rows of an NHWC depthwise convolution.
struct DepthwiseRows {
  /// The input rows that the kernel's rows read, from the top. Padding is a row of zeros.
  const float* const* inputs;
  /// For each vector of channels, each column of the filter and each row: one vector.
  const float* filter;
  int64_t kernel_height;
  ConvAxis width;
  int64_t channels;
  /// How many of the kernel's rows to store.
  int64_t rows;
  Destination output;
};

struct DepthwiseKernel {
  void (*convolve)(const DepthwiseRows& rows);
  /// The output rows of one call, and the input rows that they read. Those lie a dilation apart.
  int64_t rows;
  int64_t input_rows;
  /// The floats in a vector.
  int64_t lanes;
};

/// The best version for this window, on the current instruction set.
DepthwiseKernel depthwise_kernel(const WindowAxis& height, const WindowAxis& width);

/// Adds each window's taps, one to a run, times its pixel of the output's gradient to `sums`: an
/// aligned row for each tap, of `channels` padded to whole vectors.
using DepthwiseGradientFunction = void (*)(const RowSet& windows, const float* gradient,
                                           int64_t pixel_stride, int64_t channels, float* sums);

/// The version for the current instruction set.
DepthwiseGradientFunction depthwise_gradient_function();

}  // namespace graft::dnn::simd
