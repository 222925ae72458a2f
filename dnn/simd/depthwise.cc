#include "graft/dnn/simd/depthwise.h"

#include <algorithm>
#include <utility>

#include "graft/dnn/simd/dispatch.h"
#include "graft/dnn/window.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/depthwise.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr int tile_width = 8;

// Some neighbouring pixels and channels of one output row.
struct Stretch {
  const float* const* inputs;
  int64_t begin;
  int64_t end;
  int64_t first_channel;
  int64_t end_channel;
  // Of the output row's first pixel.
  int64_t offset;
};

// Loads the input channels that a vector of outputs reads: the same ones.
template <class Part>
struct SameChannels {
  Part part;
  int64_t first;

  HWY_INLINE SameChannels(const DepthwiseRows& /*r*/, int64_t channel, Part lanes)
      : part(lanes), first(channel) {}
  HWY_INLINE void choose(int64_t /*filter_row*/) {}
  HWY_INLINE Floats load(const float* from) const { return part.load(from); }
};

// Likewise one channel of each output's group.
template <class Part>
struct GroupChannels {
  using IndexTag = hn::RebindToSigned<FloatTag>;
  const int32_t* sources;
  int64_t group_inputs;
  int64_t first;
  decltype(hn::IndicesFromVec(FloatTag(), hn::Zero(IndexTag()))) indices{};

  HWY_INLINE GroupChannels(const DepthwiseRows& r, int64_t channel, Part /*lanes*/)
      : sources(r.sources + channel),
        group_inputs(r.group_inputs),
        first(std::min<int64_t>(*sources, r.input_channels - float_lanes)) {}
  HWY_INLINE void choose(int64_t filter_row) {
    const auto shift = hn::Set(IndexTag(), static_cast<int32_t>(filter_row % group_inputs - first));
    indices = hn::IndicesFromVec(FloatTag(), hn::Add(hn::LoadU(IndexTag(), sources), shift));
  }
  HWY_INLINE Floats load(const float* from) const {
    return hn::TableLookupLanes(hn::LoadU(FloatTag(), from), indices);
  }
};

// Adds `Taps` neighbouring weights times the inputs from `offset` on, which lie `step` apart. Each
// input serves all the sums that read it.
template <int Taps, int Stride, class Inputs>
HWY_INLINE void add_taps(Floats (&sums)[tile_width], const float* weights, const float* row,
                         int64_t offset, int64_t step, uint64_t limit, const Inputs& inputs) {
  Floats w[Taps];
  GRAFT_UNROLL
  for (int i = 0; i < Taps; ++i) w[i] = hn::Load(FloatTag(), weights + i * float_lanes);
#pragma GCC unroll 32
  for (int i = 0; i < (tile_width - 1) * Stride + Taps; ++i) {
    if (HWY_LIKELY(static_cast<uint64_t>(offset) < limit)) {
      const Floats value = inputs.load(row + offset);
      GRAFT_UNROLL
      for (int x = 0; x < tile_width; ++x) {
        const int tap = i - x * Stride;
        if (tap >= 0 && tap < Taps) sums[x] = hn::MulAdd(value, w[tap], sums[x]);
      }
    }
    offset += step;
    asm("" : "+r"(offset));  // As in `opaque`.
  }
}

template <class Part>
HWY_INLINE void store_tile(Floats (&sums)[tile_width], const Destination& to, int64_t offset,
                           int64_t count, Part part) {
  const FloatTag d;
  const int64_t stride = to.stride;
  const auto each = [&](const auto& function) HWY_ATTR {
    GRAFT_UNROLL
    for (int x = 0; x < tile_width; ++x) {
      if (HWY_UNLIKELY(x == count)) break;
      function(sums[x]);
    }
  };
  if (HWY_UNLIKELY(to.addend != nullptr)) {
    const float* from = to.addend + offset;
    each([&](Floats& sum) HWY_ATTR { sum = hn::Add(sum, part.load(advance(from, stride))); });
  }
  if (to.low != Destination().low) {
    GRAFT_UNROLL
    for (Floats& sum : sums) sum = hn::Max(hn::Set(d, to.low), sum);
  }
  if (to.high != Destination().high) {
    GRAFT_UNROLL
    for (Floats& sum : sums) sum = hn::Min(hn::Set(d, to.high), sum);
  }
  float* data = to.data + offset;
  each([&](Floats& sum) HWY_ATTR { part.store(sum, advance(data, stride)); });
}

// With `Taps` of 1, a filter of any width, stride and dilation is taken tap by tap.
template <int Taps, int Stride, template <class> class Inputs, class Part>
HWY_NOINLINE HWY_FLATTEN void tiles(const DepthwiseRows& r, const Stretch& s, Part part) {
  const int64_t pixel = r.input_channels;
  const int64_t taps = Taps == 1 ? r.width.kernel : Taps;
  const int64_t step = Taps == 1 ? r.width.stride * pixel : pixel;
  const auto limit = static_cast<uint64_t>(r.width.input * pixel);
  for (int64_t column = s.begin; column < s.end; column += tile_width) {
    for (int64_t channel = s.first_channel; channel < s.end_channel; channel += float_lanes) {
      Floats sums[tile_width];
      const Floats bias = load_bias(r.output, channel, part);
      GRAFT_UNROLL
      for (Floats& sum : sums) sum = bias;
      Inputs<Part> inputs(r, channel, part);
      const float* weights = r.filter + channel * r.filter_rows * taps;
      for (int64_t i = 0; i < r.filter_rows; ++i, weights += taps * float_lanes) {
        if (s.inputs[i] == nullptr) continue;
        inputs.choose(i);
        for (int64_t tap = 0; tap < taps; tap += Taps) {
          add_taps<Taps, Stride>(sums, weights + tap * float_lanes,
                                 opaque(s.inputs[i] + inputs.first),
                                 r.width.source(column, tap) * pixel, step, limit, inputs);
        }
      }
      store_tile(sums, r.output, s.offset + column * r.output.stride + channel, s.end - column,
                 part);
    }
  }
}

// With a whole 3×3 filter in registers, each input column is loaded once, and adds to the outputs
// that are under way. Only the first and the last column may be padding.
template <int Stride, bool HasHigh>
HWY_NOINLINE HWY_FLATTEN void slide(const DepthwiseRows& r, const Stretch& s) {
  const FloatTag d;
  const int64_t step = r.channels;
  const int64_t stride = r.output.stride;
  const int64_t left = r.width.source(s.begin, 0);
  const int64_t right = r.width.source(s.end - 1, 2);
  const Floats low = hn::Set(d, r.output.low);
  for (int64_t channel = s.first_channel; channel < s.end_channel; channel += float_lanes) {
    Floats w[9];  // Column by column.
    GRAFT_UNROLL
    for (int i = 0; i < 9; ++i) {
      w[i % 3 * 3 + i / 3] = hn::Load(d, r.filter + channel * 9 + i * float_lanes);
    }
    const Floats bias = load_bias(r.output, channel, AllLanes<float>());
    const float* const rows[] = {opaque(s.inputs[0] + channel), opaque(s.inputs[1] + channel),
                                 opaque(s.inputs[2] + channel)};
    int64_t offset = left * step;
    // Calls `add(input, filter row)` for the next column.
    const auto next_column = [&](bool is_inside, const auto& add) HWY_ATTR {
      if (is_inside) {
        GRAFT_UNROLL
        for (int i = 0; i < 3; ++i) add(hn::LoadU(d, rows[i] + offset), i);
      }
      offset += step;
    };
    float* to = r.output.data + s.offset + s.begin * stride + channel;
    const auto store = [&](Floats x) HWY_ATTR {
      x = hn::Max(low, x);
      hn::StoreU(HasHigh ? hn::Min(hn::Set(d, r.output.high), x) : x, d, advance(to, stride));
    };
    Floats first = bias;
    Floats second = bias;
    const auto middle_column = [&]() HWY_ATTR {
      next_column(true, [&](Floats x, int i) HWY_ATTR {
        first = hn::MulAdd(x, w[3 + i], first);
        if constexpr (Stride == 1) second = hn::MulAdd(x, w[i], second);
      });
    };
    next_column(left >= 0, [&](Floats x, int i) HWY_ATTR { first = hn::MulAdd(x, w[i], first); });
    middle_column();
    for (int64_t count = s.end - s.begin; count > 1; --count) {
      Floats fresh = bias;
      next_column(true, [&](Floats x, int i) HWY_ATTR {
        first = hn::MulAdd(x, w[6 + i], first);
        if constexpr (Stride == 1) second = hn::MulAdd(x, w[3 + i], second);
        fresh = hn::MulAdd(x, w[i], fresh);
      });
      store(first);
      first = Stride == 1 ? second : fresh;
      second = fresh;
      if constexpr (Stride == 2) middle_column();
    }
    next_column(right < r.width.input,
                [&](Floats x, int i) HWY_ATTR { first = hn::MulAdd(x, w[6 + i], first); });
    store(first);
  }
}

bool may_slide(const DepthwiseRows& r, const Stretch& s) {
  return r.filter_rows == 3 && r.sources == nullptr && r.output.addend == nullptr &&
         r.width.source(s.begin, 1) >= 0 && r.width.source(s.end - 1, 1) < r.width.input &&
         std::none_of(s.inputs, s.inputs + 3, [](const float* row) { return row == nullptr; });
}

template <int Taps, int Stride, template <class> class Inputs>
void convolve_stretch(const DepthwiseRows& r, Stretch s) {
  const int64_t end = s.end_channel;
  s.end_channel = end / float_lanes * float_lanes;
  if constexpr (Taps == 3) {
    if (may_slide(r, s)) {
      (r.output.high == Destination().high ? slide<Stride, false> : slide<Stride, true>)(r, s);
      s.first_channel = s.end_channel;
    }
  }
  if (s.first_channel < s.end_channel) tiles<Taps, Stride, Inputs>(r, s, AllLanes<float>());
  if (s.end_channel == end) return;
  s.first_channel = std::exchange(s.end_channel, end);
  tiles<Taps, Stride, Inputs>(r, s, LastChannels{static_cast<size_t>(end - s.first_channel)});
}

// Stretches are small enough that one finds in L1 the input rows that it shares with the one above.
template <int Taps, int Stride, template <class> class Inputs>
void convolve(const DepthwiseRows& r) {
  constexpr int64_t pixels = 32;
  const int64_t channels = 2 * r.width.output <= pixels ? 64 : 32;
  for (int64_t column = 0; column < r.width.output; column += pixels) {
    const int64_t end = std::min(column + pixels, r.width.output);
    for (int64_t channel = 0; channel < r.channels; channel += channels) {
      for (int64_t row = 0; row < r.rows; ++row) {
        convolve_stretch<Taps, Stride, Inputs>(
            r, {r.inputs + row * r.filter_rows, column, end, channel,
                std::min(channel + channels, r.channels), row * r.width.output * r.output.stride});
      }
    }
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

decltype(DepthwiseKernel::convolve) version_for(const WindowAxis& width, bool has_groups) {
  const auto is = [&](int64_t taps, int64_t stride) {
    return width.kernel == taps && width.stride == stride && width.dilation == 1;
  };
  if (has_groups) return is(3, 1) ? convolve<3, 1, GroupChannels> : convolve<1, 1, GroupChannels>;
  if (is(3, 1)) return convolve<3, 1, SameChannels>;
  if (is(3, 2)) return convolve<3, 2, SameChannels>;
  if (is(5, 1)) return convolve<5, 1, SameChannels>;
  if (is(5, 2)) return convolve<5, 2, SameChannels>;
  return is(7, 1) ? convolve<7, 1, SameChannels> : convolve<1, 1, SameChannels>;
}

DepthwiseKernel choose_depthwise(const WindowAxis& width, bool has_groups) {
  return {version_for(width, has_groups), float_lanes};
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

DepthwiseKernel depthwise_kernel(const WindowAxis& width, bool has_groups) {
  return GRAFT_DISPATCH(choose_depthwise)(width, has_groups);
}

}  // namespace graft::dnn::simd
#endif
