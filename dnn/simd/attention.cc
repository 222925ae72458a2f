#include "graft/dnn/simd/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/attention.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/activation-inl.h"
#include "graft/dnn/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr FloatTag d;
constexpr float lowest = -std::numeric_limits<float>::infinity();

// Replaces each vector of a row by `function(vector, offset, part)`, and what follows the row in
// its last vector by -infinity. Returns the largest result. A NaN may spoil that, which is
// harmless: it reaches every weight through their sum.
template <class Function>
HWY_INLINE float transform(float* row, int64_t keys, const Function& function) {
  Floats largest = hn::Set(d, lowest);
  for_each_channel_vector(keys, [&](int64_t j, auto part) HWY_ATTR {
    Floats x = function(hn::Load(d, row + j), j, part);
    if constexpr (std::is_same_v<decltype(part), LastChannels>) {
      x = hn::IfThenElse(hn::FirstN(d, part.count), x, hn::Set(d, lowest));
    }
    hn::Store(x, d, row + j);
    largest = hn::Max(largest, x);
  });
  return hn::ReduceMax(d, largest);
}

HWY_INLINE float scale_and_shift(float* row, int64_t keys, float scale, float shift) {
  return transform(row, keys, [&](Floats x, int64_t, auto) HWY_ATTR {
    return plus(hn::Set(d, shift), scale, x);
  });
}

HWY_INLINE float apply_mask(const Scores& scores, const ScoreMask& mask, int64_t i, float scale) {
  float* const row = scores.data + i * scores.pitch;
  const int64_t first = i * mask.row_stride;
  if (mask.terms != nullptr) {
    const float* const terms = mask.terms + first;
    if (mask.is_uniform) return scale_and_shift(row, scores.keys, scale, *terms);
    return transform(row, scores.keys, [&](Floats x, int64_t j, auto part) HWY_ATTR {
      return plus(part.load(terms + j), scale, x);
    });
  }
  const uint8_t* const flags = mask.flags + first;
  const Floats fill = hn::Set(d, scores.fill);
  if (mask.is_uniform) {
    if (*flags != 0) return scale_and_shift(row, scores.keys, scale, 0);
    return transform(row, scores.keys, [&](Floats, int64_t, auto) HWY_ATTR { return fill; });
  }
  return transform(row, scores.keys, [&, keys = scores.keys](Floats x, int64_t j, auto) HWY_ATTR {
    const hn::Rebind<uint8_t, FloatTag> bytes;
    const hn::RebindToSigned<FloatTag> words;
    const auto kept = hn::PromoteTo(words, hn::LoadN(bytes, flags + j, keys - j));
    return hn::IfThenElse(hn::RebindMask(d, hn::Eq(kept, hn::Zero(words))), fill, times(scale, x));
  });
}

// Several vectors go together, since each is a long chain that mostly waits for itself.
HWY_INLINE float exponentiate(float* row, int64_t keys, float largest) {
  const Floats shift = hn::Set(d, largest);
  Floats sum = hn::Zero(d);
  const auto apply = [&](float* at, auto... offsets) HWY_ATTR {
    const Floats powers[] = {exp_nonpositive(d, hn::Sub(hn::Load(d, at + offsets), shift))...};
    const Floats* power = powers;
    ((sum = hn::Add(sum, *power), hn::Store(*power++, d, at + offsets)), ...);
  };
  int64_t j = 0;
  for (; j + 3 * float_lanes < keys; j += 4 * float_lanes) {
    apply(row + j, 0, float_lanes, 2 * float_lanes, 3 * float_lanes);
  }
  for (; j < keys; j += float_lanes) apply(row + j, 0);
  return hn::ReduceSum(d, sum);
}

float weigh(const Scores& scores, float* norms) {
  float least = std::numeric_limits<float>::infinity();
  // All the maxima come first, so that no row waits for its own.
  for (int64_t i = 0; i < scores.rows; ++i) {
    float scale = scores.scale;
    if (scores.masks.empty()) {
      norms[i] = scale_and_shift(scores.data + i * scores.pitch, scores.keys, scale, 0);
    }
    for (const ScoreMask& mask : scores.masks) {
      norms[i] = apply_mask(scores, mask, i, scale);
      scale = 1;
    }
    least = std::min(least, norms[i]);
  }
  for (int64_t i = 0; i < scores.rows; ++i) {
    float* const row = scores.data + i * scores.pitch;
    norms[i] = 1 / exponentiate(row, scores.keys, norms[i]);
    if (scores.zero_nan && std::isnan(norms[i])) {
      std::fill_n(row, scores.keys, 0.0F);
      norms[i] = 1;
    }
  }
  return least;
}

void normalize(float* rows, int64_t stride, std::span<const float> norms, int64_t columns) {
  for (const float norm : norms) {
    for_each_channel_vector(columns, [&](int64_t j, auto part) HWY_ATTR {
      part.store(times(norm, part.load(rows + j)), rows + j);
    });
    rows += stride;
  }
}

AttentionKernel describe_attention() { return {weigh, normalize}; }

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(describe_attention);

AttentionKernel attention_kernel() { return GRAFT_DISPATCH(describe_attention)(); }

}  // namespace graft::dnn::simd
#endif
