#include "graft/dnn/simd/winograd.h"

#include <algorithm>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/winograd.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/eight_points-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

// The transforms along one axis, from interpolation at 0, ±1 and infinity.
struct TwoOutputs {
  static constexpr int taps = 3;
  static constexpr int outputs = 2;
  static constexpr int size = 4;

  static HWY_INLINE void filter(const Floats (&g)[3], Floats (&u)[size]) {
    const Floats even = times(0.5F, hn::Add(g[0], g[2]));
    u[0] = g[0];
    u[1] = plus(even, 0.5F, g[1]);
    u[2] = plus(even, -0.5F, g[1]);
    u[3] = g[2];
  }
  static HWY_INLINE void input(const Floats (&x)[size], Floats (&v)[size]) {
    v[0] = hn::Sub(x[0], x[2]);
    v[1] = hn::Add(x[2], x[1]);
    v[2] = hn::Sub(x[2], x[1]);
    v[3] = hn::Sub(x[3], x[1]);
  }
  static HWY_INLINE void output(const Floats (&m)[size], Floats (&y)[outputs]) {
    y[0] = hn::Add(m[0], hn::Add(m[1], m[2]));
    y[1] = hn::Add(m[3], hn::Sub(m[1], m[2]));
  }
};

// Likewise at 0, ±a, ±b and infinity. Points near each other's reciprocals lose fewer digits than
// the usual 1 and 2, and the powers of these are exact.
struct FourOutputs {
  static constexpr int taps = 3;
  static constexpr int outputs = 4;
  static constexpr int size = 6;
  static constexpr float a = 0.625F;
  static constexpr float b = 1.5F;
  static constexpr float a2 = a * a;
  static constexpr float b2 = b * b;
  static constexpr float scale_a = 1 / (2 * a2 * (a2 - b2));
  static constexpr float scale_b = 1 / (2 * b2 * (b2 - a2));

  static HWY_INLINE void filter(const Floats (&g)[3], Floats (&u)[size]) {
    const auto at = [&](float point, float scale, Floats& positive, Floats& negative) HWY_ATTR {
      const Floats even = times(scale, plus(g[0], point * point, g[2]));
      positive = plus(even, scale * point, g[1]);
      negative = plus(even, -scale * point, g[1]);
    };
    u[0] = times(1 / (a2 * b2), g[0]);
    at(a, scale_a, u[1], u[2]);
    at(b, scale_b, u[3], u[4]);
    u[5] = g[2];
  }
  static HWY_INLINE void input(const Floats (&x)[size], Floats (&v)[size]) {
    const auto at = [&](float point, float other2, Floats& positive, Floats& negative) HWY_ATTR {
      const Floats even = plus(x[4], -other2, x[2]);
      const Floats odd = plus(x[3], -other2, x[1]);
      positive = plus(even, point, odd);
      negative = hn::NegMulAdd(hn::Set(FloatTag(), point), odd, even);
    };
    v[0] = plus(plus(x[4], -(a2 + b2), x[2]), a2 * b2, x[0]);
    at(a, b2, v[1], v[2]);
    at(b, a2, v[3], v[4]);
    v[5] = plus(plus(x[5], -(a2 + b2), x[3]), a2 * b2, x[1]);
  }
  static HWY_INLINE void output(const Floats (&m)[size], Floats (&y)[outputs]) {
    const Floats even_a = hn::Add(m[1], m[2]);
    const Floats odd_a = hn::Sub(m[1], m[2]);
    const Floats even_b = hn::Add(m[3], m[4]);
    const Floats odd_b = hn::Sub(m[3], m[4]);
    y[0] = hn::Add(hn::Add(m[0], even_a), even_b);
    y[1] = plus(times(a, odd_a), b, odd_b);
    y[2] = plus(times(a2, even_a), b2, even_b);
    y[3] = plus(plus(m[5], a2 * a, odd_a), b2 * b, odd_b);
  }
  static HWY_INLINE void transposed_output(const Floats (&y)[outputs], Floats (&m)[size]) {
    const auto at = [&](float point, Floats& positive, Floats& negative) HWY_ATTR {
      const Floats even = plus(y[0], point * point, y[2]);
      const Floats odd = plus(y[1], point * point, y[3]);
      positive = plus(even, point, odd);
      negative = plus(even, -point, odd);
    };
    m[0] = y[0];
    at(a, m[1], m[2]);
    at(b, m[3], m[4]);
    m[5] = y[3];
  }
  static HWY_INLINE void transposed_filter(const Floats (&u)[size], Floats (&g)[3]) {
    const Floats even_a = times(scale_a, hn::Add(u[1], u[2]));
    const Floats even_b = times(scale_b, hn::Add(u[3], u[4]));
    g[0] = plus(hn::Add(even_a, even_b), 1 / (a2 * b2), u[0]);
    g[1] = plus(times(scale_a * a, hn::Sub(u[1], u[2])), scale_b * b, hn::Sub(u[3], u[4]));
    g[2] = plus(plus(u[5], a2, even_a), b2, even_b);
  }
};

// Calls `body(i)` for each line of a square. Unrolling the largest would only lengthen the code,
// since it passes through the stack anyway.
template <int Count, int Side, class Body>
HWY_INLINE void for_each_line(const Body& body) {
  if constexpr (Side < 8) {
    GRAFT_UNROLL
    for (int i = 0; i < Count; ++i) body(i);
  } else {
#pragma GCC unroll 1
    for (int i = 0; i < Count; ++i) body(i);
  }
}

// Applies `transform` to the rows and then the columns of a square. `load()` gives the elements
// row by row, and `store(x, i, j)` takes the results.
template <int From, int To, void (*transform)(const Floats (&)[From], Floats (&)[To]), class Load,
          class Store>
HWY_INLINE void transform_square(const Load& load, const Store& store) {
  Floats rows[From][To];
  for_each_line<From, std::max(From, To)>([&](int i) HWY_ATTR {
    Floats row[From];
    GRAFT_UNROLL
    for (int j = 0; j < From; ++j) row[j] = load();
    transform(row, rows[i]);
  });
  for_each_line<To, std::max(From, To)>([&](int j) HWY_ATTR {
    Floats column[From];
    Floats results[To];
    GRAFT_UNROLL
    for (int i = 0; i < From; ++i) column[i] = rows[i][j];
    transform(column, results);
    GRAFT_UNROLL
    for (int i = 0; i < To; ++i) store(results[i], i, j);
  });
}

// The filter's and the input's planes are stored column by column, so the outputs come transposed.
template <class F>
HWY_FLATTEN void transform_filter(const float* taps, int64_t count, float* planes,
                                  int64_t plane_stride) {
  for (int64_t i = 0; i < count; i += float_lanes) {
    const float* from = taps + i;
    float* to = planes + i;
    transform_square<F::taps, F::size, F::filter>(
        [&]() HWY_ATTR { return hn::Load(FloatTag(), advance(from, count)); },
        [&](Floats x, int, int) HWY_ATTR { hn::Store(x, FloatTag(), advance(to, plane_stride)); });
  }
}

template <class F>
HWY_FLATTEN void transform_input(const float* const* pixels, int64_t channels, float* planes,
                                 int64_t plane_stride) {
  for_each_channel_vector(channels, [&](int64_t channel, auto part) HWY_ATTR {
    const float* const* pixel = pixels;
    float* to = planes + channel;
    transform_square<F::size, F::size, F::input>(
        [&]() HWY_ATTR { return part.load(*pixel++ + channel); },
        [&](Floats x, int, int) HWY_ATTR { hn::Store(x, FloatTag(), advance(to, plane_stride)); });
  });
}

template <class F>
HWY_FLATTEN void transform_output(const float* planes, int64_t plane_stride, int64_t channels,
                                  const Destination& output, int64_t image_width, int64_t rows,
                                  int64_t columns) {
  const Destination to = output;  // A copy, which the stores cannot alias.
  for_each_channel_vector(channels, [&](int64_t channel, auto part) HWY_ATTR {
    const Floats bias = load_bias(to, channel, part);
    const float* from = planes + channel;
    transform_square<F::size, F::outputs, F::output>(
        [&]() HWY_ATTR { return part.load(advance(from, plane_stride)); },
        [&](Floats y, int column, int row) HWY_ATTR {
          if (HWY_UNLIKELY(row >= rows || column >= columns)) return;
          const int64_t offset = (row * image_width + column) * to.stride + channel;
          store_result(hn::Add(y, bias), to, offset, part);
        });
  });
}

HWY_FLATTEN void transform_gradient(const WinogradKernel::GradientTile& tile, int64_t channels,
                                    float* planes, int64_t plane_stride) {
  using F = FourOutputs;
  const WinogradKernel::GradientTile t = tile;  // A copy, which the stores cannot alias.
  for_each_channel_vector(channels, [&](int64_t channel, auto part) HWY_ATTR {
    int64_t index = 0;
    float* to = planes + channel;
    transform_square<F::outputs, F::size, F::transposed_output>(
        [&]() HWY_ATTR {
          const int64_t row = index / F::outputs;
          const int64_t column = index++ % F::outputs;
          if (HWY_UNLIKELY(row >= t.rows || column >= t.columns)) return hn::Zero(FloatTag());
          return part.load(t.data + (row * t.image_width + column) * t.pixel_stride + channel);
        },
        [&](Floats x, int, int) HWY_ATTR { hn::Store(x, FloatTag(), advance(to, plane_stride)); });
  });
}

HWY_FLATTEN void add_to_taps(const float* planes, int64_t plane_stride, int64_t count, float* taps,
                             int64_t tap_stride) {
  using F = FourOutputs;
  const FloatTag d;
  for (int64_t i = 0; i < count; i += float_lanes) {
    const float* from = planes + i;
    float* to = taps + i;
    transform_square<F::size, 3, F::transposed_filter>(
        [&]() HWY_ATTR { return hn::Load(d, advance(from, plane_stride)); },
        [&](Floats x, int, int) HWY_ATTR {
          float* tap = advance(to, tap_stride);
          hn::Store(hn::Add(x, hn::Load(d, tap)), d, tap);
        });
  }
}

WinogradKernel choose_winograd(int m, int taps) {
  using Six = EightPoints<3>;
  using Wide = EightPoints<5>;
  if (taps == 5) return {transform_filter<Wide>, transform_input<Six>, transform_output<Wide>};
  if (m == 6) return {transform_filter<Six>, transform_input<Six>, transform_output<Six>};
  if (m == 2) {
    return {transform_filter<TwoOutputs>, transform_input<TwoOutputs>,
            transform_output<TwoOutputs>};
  }
  return {transform_filter<FourOutputs>, transform_input<FourOutputs>,
          transform_output<FourOutputs>, transform_gradient, add_to_taps};
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(choose_winograd);

WinogradKernel winograd_kernel(int m, int taps) { return GRAFT_DISPATCH(choose_winograd)(m, taps); }

}  // namespace graft::dnn::simd
#endif
