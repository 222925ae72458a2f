#include "graft/dnn/simd/batch_norm.h"

#include <algorithm>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/batch_norm.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> d;

// Maps `length` elements from `start`. `coefficient(values, i, part)` reads a per-channel vector.
template <class Coefficient>
HWY_INLINE void affine_row(const ChannelAffine& affine, float* y, int64_t start, int64_t length,
                           const Coefficient& coefficient) {
  for_each_vector(length, [&](int64_t i, auto part) HWY_ATTR {
    const auto x =
        hn::Sub(part.load(affine.x.data + start + i), coefficient(affine.x.centers, i, part));
    auto result =
        hn::MulAdd(x, coefficient(affine.factors, i, part), coefficient(affine.offsets, i, part));
    if (affine.extra != nullptr) {
      result = hn::MulAdd(part.load(affine.extra + start + i),
                          coefficient(affine.extra_factors, i, part), result);
    }
    part.store(result, y + start + i);
  });
}

void channel_affine(ChannelRows rows, ChannelAffine affine, float* y) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    if (rows.inner == 1) {
      affine_row(affine, y, row * rows.channels, rows.channels,
                 [](const float* values, int64_t i, auto part)
                     HWY_ATTR { return part.load(values + i); });
    } else {
      affine_row(affine, y, row * rows.inner, rows.inner,
                 [c = row % rows.channels](const float* values, int64_t, auto)
                     HWY_ATTR { return hn::Set(d, values[c]); });
    }
  }
}

HWY_INLINE void add_widened(hn::Vec<hn::ScalableTag<float>> values, double* totals) {
  const hn::ScalableTag<double> wide;
  double* upper = totals + hn::Lanes(wide);
  hn::StoreU(hn::Add(hn::LoadU(wide, totals), hn::PromoteLowerTo(wide, values)), wide, totals);
  hn::StoreU(hn::Add(hn::LoadU(wide, upper), hn::PromoteUpperTo(wide, values)), wide, upper);
}

// Both sum short blocks in float32 and the blocks in float64, so that the error does not grow with
// the batch.
void sum_across_channels(ChannelRows rows, Centered u, Centered v, double* sums, double* products) {
  constexpr int64_t block = 16;
  for (int64_t first = rows.begin; first < rows.end; first += block) {
    const int64_t last = std::min(first + block, rows.end);
    for_each_vector(rows.channels, [&](int64_t c, auto part) HWY_ATTR {
      const auto u_center = part.load(u.centers + c);
      const auto v_center = part.load(v.centers + c);
      auto sum = hn::Zero(d);
      auto product = hn::Zero(d);
      for (int64_t i = first * rows.channels + c; i < last * rows.channels; i += rows.channels) {
        const auto value = hn::Sub(part.load(u.data + i), u_center);
        sum = hn::Add(sum, value);
        product = hn::MulAdd(value, hn::Sub(part.load(v.data + i), v_center), product);
      }
      add_widened(sum, sums + c);
      add_widened(product, products + c);
    });
  }
}

void sum_along_planes(ChannelRows rows, Centered u, Centered v, double* sums, double* products) {
  const auto block = static_cast<int64_t>(32 * hn::Lanes(d));
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t c = row % rows.channels;
    const auto u_center = hn::Set(d, u.centers[c]);
    const auto v_center = hn::Set(d, v.centers[c]);
    const int64_t end = (row + 1) * rows.inner;
    for (int64_t start = row * rows.inner; start < end; start += block) {
      auto sum = hn::Zero(d);
      auto product = hn::Zero(d);
      for_each_vector(std::min(block, end - start), [&](int64_t i, auto part) HWY_ATTR {
        const auto value = hn::Sub(part.load_or(u_center, u.data + start + i), u_center);
        const auto other = hn::Sub(part.load_or(v_center, v.data + start + i), v_center);
        sum = hn::Add(sum, value);
        product = hn::MulAdd(value, other, product);
      });
      sums[c] += hn::ReduceSum(d, sum);
      products[c] += hn::ReduceSum(d, product);
    }
  }
}

void channel_sums(ChannelRows rows, Centered u, Centered v, double* sums, double* products) {
  (rows.inner == 1 ? sum_across_channels : sum_along_planes)(rows, u, v, sums, products);
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(channel_affine);
HWY_EXPORT(channel_sums);

ChannelAffineFunction channel_affine_function() { return GRAFT_DISPATCH(channel_affine); }
ChannelSumsFunction channel_sums_function() { return GRAFT_DISPATCH(channel_sums); }

}  // namespace graft::dnn::simd
#endif
