#include "graft/dnn/simd/signed_pooling.h"

#include <span>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/signed_pooling.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

using Row = SignedPoolingKernel::Row;
using Taps = std::span<const int64_t>;

constexpr FloatTag d;

// Calls `visit(taps, channel, offset in the output row, part)` for each vector of each window.
template <class Visit>
HWY_INLINE void for_each_window(const Row& row, const Visit& visit) {
  const PoolingGeometry& geometry = row.geometry;
  const int64_t channels = geometry.channels;
  const WindowBox rows = geometry.row_box(row.index);
  int64_t taps[64];
  for (int64_t column = 0; column < geometry.output_width(); ++column) {
    size_t count = 0;
    geometry.box(rows, column).for_each([&](int64_t pixel) { taps[count++] = pixel * channels; });
    for_each_channel_vector(channels, [&](int64_t c, auto part) HWY_ATTR {
      visit(Taps(taps, count), c, column * channels + c, part);
    });
  }
}

// The element that wins, which is a NaN if there is one.
template <class Part>
HWY_INLINE Floats chosen(const float* x, const float* scale, Taps taps, Part part) {
  const Floats first = part.load(x + taps[0]);
  Floats largest = first;
  Floats smallest = first;
  auto has_nan = hn::IsNaN(first);
  for (const int64_t tap : taps.subspan(1)) {
    const Floats value = part.load(x + tap);
    largest = hn::Max(largest, value);
    smallest = hn::Min(smallest, value);
    has_nan = hn::Or(has_nan, hn::IsNaN(value));
  }
  const Floats factor = part.load(scale);
  const Floats result =
      hn::IfThenElse(hn::Gt(factor, hn::Zero(d)), largest,
                     hn::IfThenElse(hn::Lt(factor, hn::Zero(d)), smallest, first));
  return hn::Or(result, hn::VecFromMask(d, has_nan));  // A lane with every bit set is a NaN.
}

HWY_FLATTEN void choose(const Row& row, float* y) {
  const float* const x = row.x;
  const float* const scale = row.scale;
  for_each_window(row, [&](Taps taps, int64_t c, int64_t output, auto part) HWY_ATTR {
    part.store(taps.empty() ? hn::Zero(d) : chosen(x + c, scale + c, taps, part), y + output);
  });
}

HWY_FLATTEN void spread(const Row& row, const float* dy, float* dx) {
  const float* const x = row.x;
  const float* const scale = row.scale;
  for_each_window(row, [&](Taps taps, int64_t c, int64_t output, auto part) HWY_ATTR {
    if (taps.empty()) return;
    // Where that is a NaN, so is its dx already.
    const Floats winner = chosen(x + c, scale + c, taps, part);
    // A lane's gradient turns to zero once a tap has taken it.
    Floats gradient = part.load(dy + output);
    for (const int64_t tap : taps) {
      const auto wins = hn::Eq(part.load(x + c + tap), winner);
      float* target = dx + c + tap;
      part.store(hn::Add(part.load(target), hn::IfThenElseZero(wins, gradient)), target);
      gradient = hn::IfThenZeroElse(wins, gradient);
    }
  });
}

SignedPoolingKernel describe_signed_pooling() { return {choose, spread}; }

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(describe_signed_pooling);

SignedPoolingKernel signed_pooling_kernel() { return GRAFT_DISPATCH(describe_signed_pooling)(); }

}  // namespace graft::dnn::simd
#endif
