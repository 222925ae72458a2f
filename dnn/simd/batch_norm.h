// The two sweeps that batch normalization is made of.
#pragma once

#include <cstdint>
#include <limits>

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

/// Lets a gradient pass where x * factors + offsets lies strictly between `low` and `high`, and
/// everywhere if `offsets` is null.
struct Gate {
  const float* factors = nullptr;
  const float* offsets = nullptr;
  float low = 0;
  float high = 0;
};

/// y = x * factors + offsets + extra, limited to [low, high]. `extra` may be null. If the gate has
/// factors, `extra` is a gradient: it goes through the gate and is multiplied by them, and there
/// are no limits.
struct ChannelAffine {
  Centered x;
  const float* factors;
  const float* offsets;
  const float* extra = nullptr;
  Gate gate;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

/// `y` may be either of the tensors that are read.
using ChannelAffineFunction = void (*)(ChannelRows rows, ChannelAffine affine, float* y);
ChannelAffineFunction channel_affine_function();

/// Adds each channel's sum of u to `sums` and its sum of u * v to `products`. Both must have room
/// for a multiple of 16 channels. u goes through the gate, whose x is v.
using ChannelSumsFunction = void (*)(ChannelRows rows, Centered u, Centered v, Gate gate,
                                     double* sums, double* products);
ChannelSumsFunction channel_sums_function();

}  // namespace graft::dnn::simd
