// The two sweeps that batch normalization is made of.
#pragma once

#include <cstdint>

namespace graft::dnn::simd {

/// Rows [begin, end) of a tensor. With `inner` 1, a row holds one element of each channel.
/// Otherwise it holds `inner` elements of one channel, and the channels take turns.
struct ChannelRows {
  int64_t channels;
  int64_t inner;
  int64_t begin;
  int64_t end;
};

/// A tensor less a value for each channel.
struct Centered {
  const float* data;
  const float* centers;
};

/// y = x * factors + offsets, plus extra * extra_factors unless `extra` is null.
struct ChannelAffine {
  Centered x;
  const float* factors;
  const float* offsets;
  const float* extra = nullptr;
  const float* extra_factors = nullptr;
};

/// `y` may be either of the tensors that are read.
using ChannelAffineFunction = void (*)(ChannelRows rows, ChannelAffine affine, float* y);
ChannelAffineFunction channel_affine_function();

/// Adds each channel's sum of u to `sums` and its sum of u * v to `products`. Both must have room
/// for a multiple of 16 channels.
using ChannelSumsFunction = void (*)(ChannelRows rows, Centered u, Centered v, double* sums,
                                     double* products);
ChannelSumsFunction channel_sums_function();

}  // namespace graft::dnn::simd
