#include "graft/dnn/simd/depthwise.h"

#include <algorithm>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/depthwise.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

// Output pixels side by side in a tile, as many as the registers hold.
constexpr int tile_width = HWY_TARGET <= HWY_AVX3 ? 7 : 4;

// One vector of channels for `Rows` × `tile_width` outputs. A column of `Height` filter rows is
// held in registers, and each input serves all the output rows that read it.
template <int Height, int Stride, int Rows>
struct Tile {
  static constexpr int input_rows = (Rows - 1) * Stride + Height;
  Floats sums[Rows][tile_width];

  // Adds filter column `weights` times the input columns `first`, `first + stride`, ...
  template <class Part>
  HWY_INLINE void add_column(const float* const (&inputs)[input_rows], const float* weights,
                             int64_t first, const ConvAxis& width, int64_t channels, Part part) {
    Floats w[Height];
    GRAFT_UNROLL
    for (int i = 0; i < Height; ++i) w[i] = hn::Load(FloatTag(), weights + i * float_lanes);
    const auto end = static_cast<uint64_t>(width.input * channels);
    const int64_t step = width.stride * channels;
    int64_t offset = first * channels;
    GRAFT_UNROLL
    for (int x = 0; x < tile_width; ++x, offset += step) {
      if (HWY_UNLIKELY(static_cast<uint64_t>(offset) >= end)) continue;
      GRAFT_UNROLL
      for (int i = 0; i < input_rows; ++i) {
        const Floats value = part.load(inputs[i] + offset);
        GRAFT_UNROLL
        for (int y = 0; y < Rows; ++y) {
          const int tap = i - y * Stride;
          if (tap >= 0 && tap < Height) sums[y][x] = hn::MulAdd(value, w[tap], sums[y][x]);
        }
      }
    }
  }

  template <class Part>
  HWY_INLINE void compute(const DepthwiseRows& r, int64_t column, int64_t channel, Part part) {
    const Floats bias = load_bias(r.output, channel, part);
    GRAFT_UNROLL
    for (int i = 0; i < Rows * tile_width; ++i) sums[i / tile_width][i % tile_width] = bias;

    // With a `Height` of 1, a filter of any height is taken row by row.
    const int64_t height = Height == 1 ? r.kernel_height : Height;
    const float* filter = r.filter + channel * height * r.width.kernel;
    for (int64_t top = 0; top < height; top += Height) {
      const float* inputs[input_rows];
      GRAFT_UNROLL
      for (int i = 0; i < input_rows; ++i) inputs[i] = opaque(r.inputs[top + i] + channel);
      for (int64_t tap = 0; tap < r.width.kernel; ++tap) {
        add_column(inputs, filter + (tap * height + top) * float_lanes, r.width.source(column, tap),
                   r.width, r.channels, part);
      }
    }

    const Destination output = r.output;
    const int64_t columns = r.width.output - column;
    GRAFT_UNROLL
    for (int y = 0; y < Rows; ++y) {
      if (y == r.rows) break;
      int64_t offset = (y * r.width.output + column) * output.stride + channel;
      GRAFT_UNROLL
      for (int x = 0; x < tile_width; ++x, offset += output.stride) {
        if (x == columns) break;
        store_result(sums[y][x], output, offset, part);
      }
    }
  }
};

template <int Height, int Stride, int Rows>
HWY_FLATTEN void convolve(const DepthwiseRows& rows) {
  const DepthwiseRows r = rows;  // A copy, which the stores cannot alias.
  for (int64_t column = 0; column < r.width.output; column += tile_width) {
    for_each_channel_vector(r.channels, [&](int64_t channel, auto part) HWY_ATTR {
      Tile<Height, Stride, Rows> tile;
      tile.compute(r, column, channel, part);
    });
  }
}

// One vector of channels for a stretch of one output row, with a whole 3×3 filter in registers.
// Each input column is loaded once, and adds to the outputs that are under way.
template <int Stride, class Part>
HWY_INLINE void slide(const DepthwiseRows& r, int64_t begin, int64_t end, int64_t channel,
                      Part part) {
  const FloatTag d;
  Floats w[9];
  GRAFT_UNROLL
  for (int i = 0; i < 9; ++i) w[i] = hn::Load(d, r.filter + channel * 9 + i * float_lanes);
  const Floats bias = load_bias(r.output, channel, part);
  const float* const rows[] = {opaque(r.inputs[0] + channel), opaque(r.inputs[1] + channel),
                               opaque(r.inputs[2] + channel)};
  const auto limit = static_cast<uint64_t>(r.width.input * r.channels);
  int64_t offset = r.width.source(begin, 0) * r.channels;
  // Calls `add(input, filter row)` for the next column, unless that is padding.
  const auto next_column = [&](const auto& add) HWY_ATTR {
    if (HWY_LIKELY(static_cast<uint64_t>(offset) < limit)) {
      GRAFT_UNROLL
      for (int i = 0; i < 3; ++i) add(part.load(rows[i] + offset), i);
    }
    offset += r.channels;
  };
  Floats first = bias;
  next_column([&](Floats x, int i) HWY_ATTR { first = hn::MulAdd(x, w[i], first); });
  Floats second = bias;
  if constexpr (Stride == 1) {
    next_column([&](Floats x, int i) HWY_ATTR {
      first = hn::MulAdd(x, w[3 + i], first);
      second = hn::MulAdd(x, w[i], second);
    });
  }
  const int64_t stop = end * r.output.stride + channel;
  for (int64_t to = begin * r.output.stride + channel; to != stop; to += r.output.stride) {
    if constexpr (Stride == 2) {
      next_column([&](Floats x, int i) HWY_ATTR { first = hn::MulAdd(x, w[3 + i], first); });
    }
    Floats fresh = bias;
    next_column([&](Floats x, int i) HWY_ATTR {
      first = hn::MulAdd(x, w[6 + i], first);
      if constexpr (Stride == 1) second = hn::MulAdd(x, w[3 + i], second);
      fresh = hn::MulAdd(x, w[i], fresh);
    });
    store_result(first, r.output, to, part);
    first = Stride == 1 ? second : fresh;
    second = fresh;
  }
}

template <int Stride>
HWY_FLATTEN void convolve_3x3(const DepthwiseRows& rows) {
  // Short enough that a cache line stays in L1 until its next vector's turn.
  constexpr int64_t stretch = 16;
  const DepthwiseRows r = rows;  // A copy, which the stores cannot alias.
  for (int64_t column = 0; column < r.width.output; column += stretch) {
    const int64_t end = std::min(column + stretch, r.width.output);
    for_each_channel_vector(r.channels, [&](int64_t channel, auto part) HWY_ATTR {
      slide<Stride>(r, column, end, channel, part);
    });
  }
}

HWY_FLATTEN void add_depthwise_gradient(const RowSet& windows, const float* gradient,
                                        int64_t pixel_stride, int64_t channels, float* sums) {
  constexpr int together = 9;
  const FloatTag d;
  const int64_t taps = std::ssize(windows.runs);
  const int64_t width = (channels + float_lanes - 1) / float_lanes * float_lanes;
  for (int64_t first = 0; first < taps; first += together) {
    for_each_channel_vector(channels, [&](int64_t channel, auto part) HWY_ATTR {
      const float* inputs[together];
      Floats own[together];
      GRAFT_UNROLL
      for (int i = 0; i < together; ++i) {
        inputs[i] = windows.data + windows.runs[std::min(first + i, taps - 1)] + channel;
        own[i] = hn::Zero(d);
      }
      int64_t pixel = channel;
      for (const int64_t window : windows.rows) {
        const Floats factor = part.load(gradient + pixel);
        GRAFT_UNROLL
        for (int i = 0; i < together; ++i)
          own[i] = hn::MulAdd(part.load(inputs[i] + window), factor, own[i]);
        pixel += pixel_stride;
      }
      GRAFT_UNROLL
      for (int i = 0; i < together; ++i) {
        if (first + i == taps) break;
        float* sum = sums + (first + i) * width + channel;
        hn::Store(hn::Add(own[i], hn::Load(d, sum)), d, sum);
      }
    });
  }
}

template <int Height, int Stride>
DepthwiseKernel two_rows() {
  return {convolve<Height, Stride, 2>, 2, Stride + Height, float_lanes};
}

DepthwiseKernel choose_depthwise(const WindowAxis& height, const WindowAxis& width) {
  if (height.kernel == 3 && width.kernel == 3 && width.dilation == 1 && width.stride <= 2) {
    return {width.stride == 1 ? convolve_3x3<1> : convolve_3x3<2>, 1, 3, float_lanes};
  }
  if (height.dilation == 1 && height.stride <= 2) {
    if (height.kernel == 5) return height.stride == 1 ? two_rows<5, 1>() : two_rows<5, 2>();
    if (height.kernel == 7 && height.stride == 1) return two_rows<7, 1>();
  }
  return {convolve<1, 1, 1>, 1, height.kernel, float_lanes};
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(choose_depthwise);
HWY_EXPORT(add_depthwise_gradient);

DepthwiseGradientFunction depthwise_gradient_function() {
  return GRAFT_DISPATCH(add_depthwise_gradient);
}

DepthwiseKernel depthwise_kernel(const WindowAxis& height, const WindowAxis& width) {
  return GRAFT_DISPATCH(choose_depthwise)(height, width);
}

}  // namespace graft::dnn::simd
#endif
