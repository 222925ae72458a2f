#include "graft/dnn/simd/peak.h"

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/peak.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Enough independent sums to hide the latency of two units.
constexpr int together = 12;

// The compiler must take `vector` for both read and changed, so it can neither drop nor hoist work.
template <class Vector>
HWY_INLINE void hide(Vector& vector) {
  asm volatile("" : "+v"(vector.raw));
}

// Calls `step(sum)` on each of the sums, `rounds` times.
template <class Tag, class Step>
HWY_INLINE void repeat(Tag d, int64_t rounds, const Step& step) {
  hn::Vec<Tag> sums[together];
#pragma GCC unroll together
  for (auto& sum : sums) sum = hn::Zero(d);
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll together
    for (auto& sum : sums) {
      step(sum);
      hide(sum);
    }
  }
}

double float_arithmetic(int64_t rounds) {
  const hn::ScalableTag<float> d;
  auto factor = hn::Zero(d);
  repeat(d, rounds, [&](auto& sum) HWY_ATTR {
    hide(factor);
    sum = hn::MulAdd(factor, factor, sum);
  });
  return 2.0 * together * hn::Lanes(d) * rounds;
}

double int8_arithmetic(int64_t rounds) {
  const hn::ScalableTag<int32_t> d;
  const hn::ScalableTag<int16_t> pairs;
  auto activations = hn::Zero(hn::ScalableTag<uint8_t>());
  auto weights = hn::Zero(hn::ScalableTag<int8_t>());
  auto ones = hn::Set(pairs, 1);
  hide(ones);
  hide(activations);
  repeat(d, rounds, [&](auto& sum) HWY_ATTR {
    hide(weights);
    const auto products = hn::SatWidenMulPairwiseAdd(pairs, activations, weights);
    sum = hn::Add(sum, hn::WidenMulPairwiseAdd(d, products, ones));
  });
  return 2.0 * together * 4 * hn::Lanes(d) * rounds;
}

// Several streams keep more requests in flight than one.
double read(std::span<const int32_t> values) {
  constexpr int streams = 4;
  const hn::ScalableTag<int32_t> d;
  const size_t lanes = hn::Lanes(d);
  const size_t length = values.size() / (streams * lanes) * lanes;
  for (size_t i = 0; i < length; i += lanes) {
#pragma GCC unroll streams
    for (int stream = 0; stream < streams; ++stream) {
      auto vector = hn::LoadU(d, values.data() + stream * length + i);
      hide(vector);
    }
  }
  return static_cast<double>(streams * length * sizeof(int32_t));
}

PeakKernels describe_peak() { return {float_arithmetic, int8_arithmetic, read}; }

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(describe_peak);

PeakKernels peak_kernels() { return GRAFT_DISPATCH(describe_peak)(); }

}  // namespace graft::dnn::simd
#endif
