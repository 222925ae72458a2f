// Winograd's transforms along one axis at the points 0, ±1, ±2, ±1/2 and infinity, for r taps and
// 9 - r outputs. Include it after <hwy/foreach_target.h>: it is compiled once for each instruction
// set.

#if defined(GRAFT_DNN_SIMD_EIGHT_POINTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_DNN_SIMD_EIGHT_POINTS_INL_H
#undef GRAFT_DNN_SIMD_EIGHT_POINTS_INL_H
#else
#define GRAFT_DNN_SIMD_EIGHT_POINTS_INL_H
#endif

#include <hwy/highway.h>

#include "graft/dnn/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {

template <int Taps>
struct EightPoints {
  static constexpr int size = 8;
  static constexpr int taps = Taps;
  static constexpr int outputs = size + 1 - Taps;
  static constexpr int pairs = 3;
  static constexpr float points[pairs] = {1, 2, 0.5F};

  /// (x² - a²)(x² - b²) = x⁴ - sum x² + product, for the points a and b of the other two pairs.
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

  static HWY_INLINE void filter(const Floats (&g)[Taps], Floats (&u)[size]) {
    u[0] = hn::Neg(g[0]);
    GRAFT_UNROLL
    for (int plane = 0; plane < 2 * pairs; ++plane) {
      const float point = plane % 2 == 0 ? points[plane / 2] : -points[plane / 2];
      const float square = point * point;
      const OtherPairs others(plane / 2);
      Floats value = g[Taps - 1];
      GRAFT_UNROLL
      for (int tap = Taps - 2; tap >= 0; --tap) value = plus(g[tap], point, value);
      const float scale = 1 / (2 * square * ((square - others.sum) * square + others.product));
      u[plane + 1] = times(scale, value);
    }
    u[size - 1] = g[Taps - 1];
  }

  static HWY_INLINE void input(const Floats (&x)[size], Floats (&v)[size]) {
    // The coefficients of (x² - 1)(x² - 4)(x² - 1/4), from input `i` on.
    const auto outermost = [&](int i) HWY_ATTR {
      return plus(hn::Sub(x[i + 6], x[i]), 5.25F, hn::Sub(x[i + 2], x[i + 4]));
    };
    v[0] = outermost(0);
    v[size - 1] = outermost(1);
    GRAFT_UNROLL
    for (int pair = 0; pair < pairs; ++pair) {
      const OtherPairs others(pair);
      const Floats even = plus(plus(x[6], -others.sum, x[4]), others.product, x[2]);
      const Floats odd = plus(plus(x[5], -others.sum, x[3]), others.product, x[1]);
      const Floats point = hn::Set(FloatTag(), points[pair]);
      v[2 * pair + 1] = hn::MulAdd(point, odd, even);
      v[2 * pair + 2] = hn::NegMulAdd(point, odd, even);
    }
  }

  /// What is added to `m[1]` is added to every output.
  static HWY_INLINE void output(const Floats (&m)[size], Floats (&y)[outputs]) {
    Floats parts[pairs][2];  // For even and for odd powers.
    GRAFT_UNROLL
    for (int pair = 0; pair < pairs; ++pair) {
      parts[pair][0] = hn::Add(m[2 * pair + 1], m[2 * pair + 2]);
      parts[pair][1] = hn::Sub(m[2 * pair + 1], m[2 * pair + 2]);
    }
    y[0] = hn::Add(hn::Add(m[0], parts[0][0]), hn::Add(parts[1][0], parts[2][0]));
    GRAFT_UNROLL
    for (int i = 1; i < outputs; ++i) {
      const auto power = static_cast<float>(1 << i);
      y[i] = plus(plus(parts[0][i % 2], power, parts[1][i % 2]), 1 / power, parts[2][i % 2]);
    }
    y[outputs - 1] = hn::Add(y[outputs - 1], m[size - 1]);
  }
};

}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
