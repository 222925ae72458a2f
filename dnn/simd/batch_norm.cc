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

using Floats = hn::Vec<hn::ScalableTag<float>>;

HWY_INLINE Floats gated(Floats gradient, Floats normalized, const Gate& gate) {
  return hn::IfThenElseZero(
      hn::And(hn::Gt(normalized, hn::Set(d, gate.low)), hn::Lt(normalized, hn::Set(d, gate.high))),
      gradient);
}

enum class Extra : uint8_t { None, Residual, Gradient, GatedGradient };

// Maps `length` elements from `start`. `coefficient(values, i, part)` reads a per-channel vector.
template <Extra kind, class Coefficient>
HWY_INLINE void affine_row(const ChannelAffine& affine, float* y, int64_t start, int64_t length,
                           const Coefficient& coefficient) {
  for_each_vector(length, [&](int64_t i, auto part) HWY_ATTR {
    const auto of = [&](const float* values) HWY_ATTR { return coefficient(values, i, part); };
    const Floats x = hn::Sub(part.load(affine.x.data + start + i), of(affine.x.centers));
    Floats result = hn::MulAdd(x, of(affine.factors), of(affine.offsets));
    if constexpr (kind == Extra::Gradient || kind == Extra::GatedGradient) {
      const Floats factor = of(affine.gate.factors);
      Floats gradient = part.load(affine.extra + start + i);
      if constexpr (kind == Extra::GatedGradient) {
        gradient = gated(gradient, hn::MulAdd(x, factor, of(affine.gate.offsets)), affine.gate);
      }
      result = hn::MulAdd(gradient, factor, result);
    } else {
      if constexpr (kind == Extra::Residual) {
        result = hn::Add(result, part.load(affine.extra + start + i));
      }
      // NaN stays NaN, as the second operand.
      result = hn::Min(hn::Set(d, affine.high), hn::Max(hn::Set(d, affine.low), result));
    }
    part.store(result, y + start + i);
  });
}

template <Extra kind>
HWY_FLATTEN void affine_rows(ChannelRows rows, const ChannelAffine& given, float* y) {
  const ChannelAffine affine = given;  // A copy, which the stores cannot alias.
  if (rows.inner == 1) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      affine_row<kind>(affine, y, row * rows.channels, rows.channels,
                       [](const float* values, int64_t i, auto part)
                           HWY_ATTR { return part.load(values + i); });
    }
    return;
  }
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    affine_row<kind>(affine, y, row * rows.inner, rows.inner,
                     [c = row % rows.channels](const float* values, int64_t, auto)
                         HWY_ATTR { return hn::Set(d, values[c]); });
  }
}

void channel_affine(ChannelRows rows, ChannelAffine affine, float* y) {
  if (affine.extra == nullptr) {
    affine_rows<Extra::None>(rows, affine, y);
  } else if (affine.gate.factors == nullptr) {
    affine_rows<Extra::Residual>(rows, affine, y);
  } else if (affine.gate.offsets == nullptr) {
    affine_rows<Extra::Gradient>(rows, affine, y);
  } else {
    affine_rows<Extra::GatedGradient>(rows, affine, y);
  }
}

HWY_INLINE void add_widened(Floats values, double* totals) {
  const hn::ScalableTag<double> wide;
  double* upper = totals + hn::Lanes(wide);
  hn::StoreU(hn::Add(hn::LoadU(wide, totals), hn::PromoteLowerTo(wide, values)), wide, totals);
  hn::StoreU(hn::Add(hn::LoadU(wide, upper), hn::PromoteUpperTo(wide, values)), wide, upper);
}

// One vector's sums. `of(values)` reads a per-channel vector.
template <bool is_gated>
struct Sums {
  template <class Coefficient>
  HWY_INLINE Sums(const Centered& u, const Centered& v, const Gate& gate, const Coefficient& of)
      : u_center(of(u.centers)),
        v_center(of(v.centers)),
        factor(is_gated ? of(gate.factors) : hn::Zero(d)),
        offset(is_gated ? of(gate.offsets) : hn::Zero(d)),
        sum(hn::Zero(d)),
        product(hn::Zero(d)) {}

  HWY_INLINE void add(Floats u, Floats v, const Gate& gate) {
    u = hn::Sub(u, u_center);
    v = hn::Sub(v, v_center);
    if constexpr (is_gated) u = gated(u, hn::MulAdd(v, factor, offset), gate);
    sum = hn::Add(sum, u);
    product = hn::MulAdd(u, v, product);
  }

  Floats u_center, v_center, factor, offset, sum, product;
};

// Both sum short blocks in float32 and the blocks in float64, so that the error does not grow with
// the batch.
template <bool is_gated>
HWY_FLATTEN void sum_across_channels(ChannelRows rows, Centered u, Centered v, Gate gate,
                                     double* sums, double* products) {
  constexpr int64_t block = 16;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (int64_t first = rows.begin; first < rows.end; first += block) {
    const int64_t last = std::min(first + block, rows.end);
    // A block is read column by column, so the next is fetched meanwhile in the order of memory.
    int64_t ahead = (last + block <= rows.end ? last : first) * rows.channels;
    for_each_vector(rows.channels, [&](int64_t c, auto part) HWY_ATTR {
      Sums<is_gated> own(u, v, gate,
                         [&](const float* values) HWY_ATTR { return part.load(values + c); });
      const int64_t step = std::min(lanes, rows.channels - c);
      for (int64_t i = first * rows.channels + c; i < last * rows.channels; i += rows.channels) {
        own.add(part.load(u.data + i), part.load(v.data + i), gate);
        __builtin_prefetch(u.data + ahead, 0, 2);
        __builtin_prefetch(v.data + ahead, 0, 2);
        ahead += step;
      }
      add_widened(own.sum, sums + c);
      add_widened(own.product, products + c);
    });
  }
}

template <bool is_gated>
HWY_FLATTEN void sum_along_planes(ChannelRows rows, Centered u, Centered v, Gate gate, double* sums,
                                  double* products) {
  const auto block = static_cast<int64_t>(32 * hn::Lanes(d));
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t c = row % rows.channels;
    const int64_t end = (row + 1) * rows.inner;
    for (int64_t start = row * rows.inner; start < end; start += block) {
      Sums<is_gated> own(u, v, gate,
                         [&](const float* values) HWY_ATTR { return hn::Set(d, values[c]); });
      for_each_vector(std::min(block, end - start), [&](int64_t i, auto part) HWY_ATTR {
        own.add(part.load_or(own.u_center, u.data + start + i),
                part.load_or(own.v_center, v.data + start + i), gate);
      });
      sums[c] += hn::ReduceSum(d, own.sum);
      products[c] += hn::ReduceSum(d, own.product);
    }
  }
}

void channel_sums(ChannelRows rows, Centered u, Centered v, Gate gate, double* sums,
                  double* products) {
  const bool is_gated = gate.offsets != nullptr;
  const auto across = is_gated ? sum_across_channels<true> : sum_across_channels<false>;
  const auto along = is_gated ? sum_along_planes<true> : sum_along_planes<false>;
  (rows.inner == 1 ? across : along)(rows, u, v, gate, sums, products);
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
