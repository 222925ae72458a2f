#include "graft/dnn/simd/winograd.h"

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/winograd.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats times(float factor, Floats x) { return hn::Mul(hn::Set(FloatTag(), factor), x); }

// y + factor * x.
HWY_INLINE Floats plus(Floats y, float factor, Floats x) {
  return hn::MulAdd(hn::Set(FloatTag(), factor), x, y);
}

// The transforms along one axis, from interpolation at 0, ±1 and infinity.
struct TwoOutputs {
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
  static constexpr int outputs = 4;
  static constexpr int size = 6;
  static constexpr float a = 0.625F;
  static constexpr float b = 1.5F;
  static constexpr float a2 = a * a;
  static constexpr float b2 = b * b;

  static HWY_INLINE void filter(const Floats (&g)[3], Floats (&u)[size]) {
    const auto at = [&](float point, float scale, Floats& positive, Floats& negative) HWY_ATTR {
      const Floats even = times(scale, plus(g[0], point * point, g[2]));
      positive = plus(even, scale * point, g[1]);
      negative = plus(even, -scale * point, g[1]);
    };
    u[0] = times(1 / (a2 * b2), g[0]);
    at(a, 1 / (2 * a2 * (a2 - b2)), u[1], u[2]);
    at(b, 1 / (2 * b2 * (b2 - a2)), u[3], u[4]);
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
};

// Applies `transform` to the rows and then the columns of a square. `load()` gives the elements
// row by row, and `store(x, i, j)` takes the results.
template <int From, int To, void (*transform)(const Floats (&)[From], Floats (&)[To]), class Load,
          class Store>
HWY_INLINE void transform_square(const Load& load, const Store& store) {
  Floats rows[From][To];
  GRAFT_UNROLL
  for (int i = 0; i < From; ++i) {
    Floats row[From];
    GRAFT_UNROLL
    for (int j = 0; j < From; ++j) row[j] = load();
    transform(row, rows[i]);
  }
  GRAFT_UNROLL
  for (int j = 0; j < To; ++j) {
    Floats column[From];
    Floats results[To];
    GRAFT_UNROLL
    for (int i = 0; i < From; ++i) column[i] = rows[i][j];
    transform(column, results);
    GRAFT_UNROLL
    for (int i = 0; i < To; ++i) store(results[i], i, j);
  }
}

// Steps through the planes. Left to itself, the compiler would keep every plane's address on the
// stack.
template <class T>
HWY_INLINE T* next_plane(T*& plane, int64_t stride) {
  T* const current = plane;
  plane += stride;
  asm("" : "+r"(plane));
  return current;
}

// The filter's and the input's planes are stored column by column, so the outputs come transposed.
template <class F>
HWY_FLATTEN void transform_filter(const float* taps, int64_t count, float* planes,
                                  int64_t plane_stride) {
  for (int64_t i = 0; i < count; i += float_lanes) {
    const float* from = taps + i;
    float* to = planes + i;
    transform_square<3, F::size, F::filter>(
        [&]() HWY_ATTR { return hn::Load(FloatTag(), next_plane(from, count)); },
        [&](Floats x, int, int)
            HWY_ATTR { hn::Store(x, FloatTag(), next_plane(to, plane_stride)); });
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
        [&](Floats x, int, int)
            HWY_ATTR { hn::Store(x, FloatTag(), next_plane(to, plane_stride)); });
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
        [&]() HWY_ATTR { return part.load(next_plane(from, plane_stride)); },
        [&](Floats y, int column, int row) HWY_ATTR {
          if (HWY_UNLIKELY(row >= rows || column >= columns)) return;
          store_result(hn::Add(y, bias), to, (row * image_width + column) * to.stride + channel,
                       part);
        });
  });
}

template <class F>
constexpr WinogradKernel kernel_of{transform_filter<F>, transform_input<F>, transform_output<F>};

WinogradKernel choose_winograd(int m) {
  return m == 2 ? kernel_of<TwoOutputs> : kernel_of<FourOutputs>;
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(choose_winograd);

WinogradKernel winograd_kernel(int m) { return GRAFT_DISPATCH(choose_winograd)(m); }

}  // namespace graft::dnn::simd
#endif
