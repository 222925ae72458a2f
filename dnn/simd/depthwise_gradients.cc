#include "graft/dnn/simd/depthwise_gather.h"

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/depthwise_gather.cc"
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

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(depthwise_gather);

DepthwiseGatherFunction depthwise_gather_function() { return GRAFT_DISPATCH(depthwise_gather); }

}  // namespace graft::dnn::simd
#endif
