#include "graft/dnn/simd/depthwise_gradients.h"

#include <algorithm>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/depthwise_gradients.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

struct Factors {
  const float* gradient;
  const float* filter;
};

// A `Count` of 0 stands for any. The others keep their addresses in registers.
template <int Count>
HWY_INLINE void sum_products(const Factors* taps, int count, int64_t channels, float* result) {
  for_each_channel_vector(channels, [&](int64_t c, auto part) HWY_ATTR {
    Floats sum = hn::Zero(FloatTag());
    for (int i = 0; i < (Count > 0 ? Count : count); ++i) {
      sum = hn::MulAdd(part.load(taps[i].gradient + c), part.load(taps[i].filter + c), sum);
    }
    part.store(sum, result + c);
  });
}

HWY_FLATTEN void depthwise_gather(const GatheredRow& given, float* result) {
  const GatheredRow row = given;  // A copy, which the stores cannot alias.
  int64_t begin = 0;
  for (const int64_t end : row.ends) {
    Factors taps[most_gathered_taps];
    int count = 0;
    for (const GatheredTap& down : row.rows) {
      for (const GatheredTap& across : row.columns.subspan(begin, end - begin)) {
        taps[count++] = {row.gradient + down.gradient + across.gradient,
                         row.filter + down.filter + across.filter};
      }
    }
    if (count == 1) {
      sum_products<1>(taps, count, row.channels, result);
    } else if (count == 2) {
      sum_products<2>(taps, count, row.channels, result);
    } else if (count == 4) {
      sum_products<4>(taps, count, row.channels, result);
    } else {
      sum_products<0>(taps, count, row.channels, result);
    }
    result += row.channels;
    begin = end;
  }
}

// Fetches some floats into the cache in a given number of even steps.
class Fetcher {
 public:
  Fetcher(std::span<const float> floats, int64_t steps)
      : next_(floats.data()), step_(std::min<int64_t>(std::ssize(floats) / steps, 32)) {}

  HWY_INLINE void step() {
    __builtin_prefetch(next_, 0, 2);
    __builtin_prefetch(next_ + step_ / 2, 0, 2);
    next_ += step_;
  }

 private:
  const float* next_;
  int64_t step_;
};

// The sums of one vector of channels stay in registers for a stretch of the row.
HWY_FLATTEN void filter_gradient_row(const FilterGradientRow& given, float* sums, int64_t pitch) {
  constexpr int64_t stretch = 28;
  const FloatTag d;
  const FilterGradientRow r = given;  // A copy, which the stores cannot alias.
  const int64_t steps = r.output_width * ((r.channels + float_lanes - 1) / float_lanes);
  Fetcher next_input(r.next_input, steps);
  Fetcher next_gradient(r.next_gradient, steps);
  const auto limit = static_cast<uint64_t>(r.input_width * r.channels);
  for (int64_t begin = 0; begin < r.output_width; begin += stretch) {
    const int64_t end = std::min(begin + stretch, r.output_width);
    for_each_channel_vector(r.channels, [&](int64_t c, auto part) HWY_ATTR {
      Floats own[9];
      GRAFT_UNROLL
      for (Floats& sum : own) sum = hn::Zero(d);
      const float* const rows[] = {opaque(r.inputs[0] + c), opaque(r.inputs[1] + c),
                                   opaque(r.inputs[2] + c)};
      int64_t left = (begin * r.stride - r.pad) * r.channels;
      for (int64_t at = begin * r.channels + c; at < end * r.channels; at += r.channels) {
        const Floats factor = part.load(r.gradient + at);
        GRAFT_UNROLL
        for (int j = 0; j < 3; ++j) {
          const int64_t offset = left + j * r.channels;
          if (HWY_UNLIKELY(static_cast<uint64_t>(offset) >= limit)) continue;
          GRAFT_UNROLL
          for (int i = 0; i < 3; ++i) {
            own[3 * i + j] = hn::MulAdd(part.load(rows[i] + offset), factor, own[3 * i + j]);
          }
        }
        left += r.stride * r.channels;
        next_input.step();
        next_gradient.step();
      }
      float* row = sums + c;
      GRAFT_UNROLL
      for (const Floats& sum : own) {
        float* total = advance(row, pitch);
        hn::Store(hn::Add(sum, hn::Load(d, total)), d, total);
      }
    });
  }
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(depthwise_gather);
HWY_EXPORT(filter_gradient_row);

FilterGradientRowFunction filter_gradient_row_function() {
  return GRAFT_DISPATCH(filter_gradient_row);
}

DepthwiseGatherFunction depthwise_gather_function() { return GRAFT_DISPATCH(depthwise_gather); }

}  // namespace graft::dnn::simd
#endif
