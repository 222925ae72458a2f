#include "graft/dnn/simd/layer_norm.h"

#include <algorithm>
#include <cmath>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/layer_norm.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> d;

// Sums of blocks this long are added in double, so that long rows lose nothing.
constexpr int64_t block = 1024;

// The mean of x - centre, or of its square.
template <bool Square>
HWY_INLINE double moment(const float* x, int64_t size, float centre) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto centres = hn::Set(d, centre);
  const auto add = [&](auto sum, auto value) HWY_ATTR {
    const auto distance = hn::Sub(value, centres);
    return Square ? hn::MulAdd(distance, distance, sum) : hn::Add(sum, distance);
  };
  double total = 0;
  for (int64_t at = 0; at < size;) {
    const int64_t end = std::min(at + block, size);
    auto first = hn::Zero(d);
    auto second = first;
    auto third = first;
    auto fourth = first;
    for (; at + 4 * lanes <= end; at += 4 * lanes) {
      first = add(first, hn::LoadU(d, x + at));
      second = add(second, hn::LoadU(d, x + at + lanes));
      third = add(third, hn::LoadU(d, x + at + 2 * lanes));
      fourth = add(fourth, hn::LoadU(d, x + at + 3 * lanes));
    }
    for_each_vector(end - at, [&](int64_t i, auto part) HWY_ATTR {
      first = add(first, part.load_or(centres, x + at + i));
    });
    total += hn::ReduceSum(d, hn::Add(hn::Add(first, second), hn::Add(third, fourth)));
    at = end;
  }
  return total / static_cast<double>(size);
}

// The row comes from memory once, and from the cache after that. Taking the variance around the
// mean keeps it accurate where the mean is large.
void layer_norm(const float* x, const float* addend, const float* scale, const float* bias,
                float* y, int64_t size, float epsilon, bool centred) {
  if (size == 0) return;
  if (addend != nullptr) {
    for_each_vector(size, [&](int64_t i, auto part) HWY_ATTR {
      part.store(hn::Add(part.load(x + i), part.load(addend + i)), y + i);
    });
    x = y;
  }
  // Summing around one element makes the mean of a constant row exact. With no variance to divide
  // by, any error in it would be magnified.
  const float mean = centred ? static_cast<float>(x[0] + moment<false>(x, size, x[0])) : 0;
  const auto means = hn::Set(d, mean);
  const auto factor =
      hn::Set(d, 1 / std::sqrt(static_cast<float>(moment<true>(x, size, mean)) + epsilon));
  for_each_vector(size, [&](int64_t i, auto part) HWY_ATTR {
    auto value = hn::Mul(hn::Sub(part.load(x + i), means), factor);
    if (scale != nullptr) value = hn::Mul(value, part.load(scale + i));
    if (bias != nullptr) value = hn::Add(value, part.load(bias + i));
    part.store(value, y + i);
  });
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(layer_norm);

LayerNormFunction layer_norm_function() { return GRAFT_DISPATCH(layer_norm); }

}  // namespace graft::dnn::simd
#endif
