#include "graft/dnn/simd/row_winograd.h"

#include <algorithm>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/row_winograd.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr int size = RowWinogradKernel::planes;

// The planes are the values at 0, at plus and minus each of these, and at infinity.
constexpr int pairs = 3;
constexpr float points[pairs] = {1, 2, 0.5F};

// (x² - a²)(x² - b²) = x⁴ - sum x² + product, for the points a and b of the other two pairs.
struct OtherPairs {
  explicit constexpr OtherPairs(int pair) {
    const float a = points[(pair + 1) % pairs];
    const float b = points[(pair + 2) % pairs];
    sum = a * a + b * b;
    product = a * a * b * b;
  }

  float sum;
  float product;
};

void transform_filter(std::span<const float* const> taps, int64_t count, float* planes,
                      int64_t plane_stride) {
  const FloatTag d;
  for (int64_t i = 0; i < count; i += float_lanes) {
    float* to = planes + i;
    hn::Store(hn::Neg(hn::Load(d, taps.front() + i)), d, advance(to, plane_stride));
    GRAFT_UNROLL
    for (int plane = 0; plane < 2 * pairs; ++plane) {
      const float point = plane % 2 == 0 ? points[plane / 2] : -points[plane / 2];
      const float square = point * point;
      const OtherPairs others(plane / 2);
      Floats value = hn::Zero(d);
      for (size_t tap = taps.size(); tap-- > 0;) {
        value = plus(hn::Load(d, taps[tap] + i), point, value);
      }
      const float scale = 1 / (2 * square * ((square - others.sum) * square + others.product));
      hn::Store(times(scale, value), d, advance(to, plane_stride));
    }
    hn::Store(hn::Load(d, taps.back() + i), d, to);
  }
}

HWY_FLATTEN void transform_input(const float* const* sources, int64_t count, float* planes,
                                 int64_t plane_stride) {
  const FloatTag d;
  const float* rows[size];
  std::copy_n(sources, size, rows);
  for_each_channel_vector(count, [&](int64_t offset, auto part) HWY_ATTR {
    Floats x[size];
    GRAFT_UNROLL
    for (int i = 0; i < size; ++i) x[i] = part.load(rows[i] + offset);
    // The coefficients of (x² - 1)(x² - 4)(x² - 1/4), from input `i` on.
    const auto outermost = [&](int i) HWY_ATTR {
      return plus(hn::Sub(x[i + 6], x[i]), 5.25F, hn::Sub(x[i + 2], x[i + 4]));
    };
    float* to = planes + offset;
    hn::StoreU(outermost(0), d, advance(to, plane_stride));
    GRAFT_UNROLL
    for (int pair = 0; pair < pairs; ++pair) {
      const OtherPairs others(pair);
      const Floats even = plus(plus(x[6], -others.sum, x[4]), others.product, x[2]);
      const Floats odd = plus(plus(x[5], -others.sum, x[3]), others.product, x[1]);
      const Floats point = hn::Set(d, points[pair]);
      hn::StoreU(hn::MulAdd(point, odd, even), d, advance(to, plane_stride));
      hn::StoreU(hn::NegMulAdd(point, odd, even), d, advance(to, plane_stride));
    }
    hn::StoreU(outermost(1), d, to);
  });
}

template <int Outputs>
HWY_INLINE void evaluate(const float* planes, int64_t plane_stride, Floats bias,
                         Floats (&y)[Outputs]) {
  const auto load = [&]() HWY_ATTR { return hn::Load(FloatTag(), advance(planes, plane_stride)); };
  const Floats at_zero = load();
  Floats parts[pairs][2];  // For even and for odd powers.
  GRAFT_UNROLL
  for (auto& part : parts) {
    const Floats positive = load();
    const Floats negative = load();
    part[0] = hn::Add(positive, negative);
    part[1] = hn::Sub(positive, negative);
  }
  parts[0][0] = hn::Add(parts[0][0], bias);
  parts[0][1] = hn::Add(parts[0][1], bias);
  y[0] = hn::Add(hn::Add(at_zero, parts[0][0]), hn::Add(parts[1][0], parts[2][0]));
  GRAFT_UNROLL
  for (int i = 1; i < Outputs; ++i) {
    const auto power = static_cast<float>(1 << i);
    y[i] = plus(plus(parts[0][i % 2], power, parts[1][i % 2]), 1 / power, parts[2][i % 2]);
  }
  y[Outputs - 1] = hn::Add(y[Outputs - 1], load());
}

template <int Outputs>
HWY_FLATTEN void transform_output(const float* planes, int64_t plane_stride, int64_t channels,
                                  std::span<const RowWinogradKernel::Outputs> positions,
                                  int64_t pixel_step, const Destination& output) {
  const Destination to = output;  // A copy, which the stores cannot alias.
  const int64_t width = (channels + float_lanes - 1) / float_lanes * float_lanes;
  for (const auto [pixel, count] : positions) {
    for_each_channel_vector(channels, [&](int64_t channel, auto part) HWY_ATTR {
      Floats y[Outputs];
      evaluate(planes + channel, plane_stride, load_bias(to, channel, part), y);
      int64_t offset = pixel * to.stride + channel;
      GRAFT_UNROLL
      for (int i = 0; i < Outputs; ++i, offset += pixel_step * to.stride) {
        if (HWY_UNLIKELY(i == count)) break;
        store_result(y[i], to, offset, part);
      }
    });
    planes += width;
  }
}

RowWinogradKernel choose_row_winograd(int64_t taps) {
  constexpr decltype(RowWinogradKernel::transform_output) outputs[] = {
      transform_output<7>, transform_output<6>, transform_output<5>, transform_output<4>};
  return {transform_filter, transform_input, outputs[taps - RowWinogradKernel::fewest_taps]};
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(choose_row_winograd);

RowWinogradKernel row_winograd_kernel(int64_t taps) {
  return GRAFT_DISPATCH(choose_row_winograd)(taps);
}

}  // namespace graft::dnn::simd
#endif
