#include "graft/dnn/simd/integer_winograd.h"

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/integer_winograd.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/integer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<int8_t, decltype(d16)> half;
constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(d16));

// Both take the six values of a line from `in(i)`, and give their results to `out(i, value)`.
template <class In, class Out>
HWY_INLINE void input_line(const In& in, const Out& out) {
  const Shorts d1 = in(1);
  const Shorts d2 = in(2);
  const Shorts d3 = in(3);
  const Shorts d4 = in(4);
  const Shorts even = hn::Sub(d4, d2);
  const Shorts odd = hn::Sub(d3, d1);
  const Shorts wide_even = hn::Sub(d4, hn::ShiftLeft<2>(d2));
  const Shorts wide_odd = hn::Sub(d3, hn::ShiftLeft<2>(d1));
  const Shorts twice_odd = hn::Add(odd, odd);
  out(0, hn::Add(hn::ShiftLeft<2>(hn::Sub(in(0), d2)), even));
  out(1, hn::Add(wide_even, wide_odd));
  out(2, hn::Sub(wide_even, wide_odd));
  out(3, hn::Add(even, twice_odd));
  out(4, hn::Sub(even, twice_odd));
  out(5, hn::Sub(hn::Sub(in(5), d3), hn::ShiftLeft<2>(odd)));
}

template <class In, class Out>
HWY_INLINE void output_line(const In& in, const Out& out) {
  const Ints near_sum = hn::Add(in(1), in(2));
  const Ints near_difference = hn::Sub(in(1), in(2));
  const Ints far_sum = hn::Add(in(3), in(4));
  const Ints far_difference = hn::ShiftLeft<1>(hn::Sub(in(3), in(4)));
  out(0, hn::Add(hn::Add(in(0), near_sum), far_sum));
  out(1, hn::Add(near_difference, far_difference));
  out(2, hn::Add(near_sum, hn::ShiftLeft<2>(far_sum)));
  out(3, hn::Add(near_difference, hn::ShiftLeft<2>(hn::Add(far_difference, in(5)))));
}

template <class Load>
HWY_INLINE void input_vector(const Load& load, int16_t* planes, int64_t stride) {
  Shorts middle[6][6];
  for (int64_t x = 0; x < 6; ++x) {
    input_line([&](int64_t y) HWY_ATTR { return load(y * 6 + x); },
               [&](int64_t y, Shorts v) HWY_ATTR { middle[y][x] = v; });
  }
  for (int64_t y = 0; y < 6; ++y, planes += 6 * stride) {
    input_line([&](int64_t x) HWY_ATTR { return middle[y][x]; },
               [&](int64_t x, Shorts v) HWY_ATTR { hn::Store(v, d16, planes + x * stride); });
  }
}

HWY_FLATTEN void transform_input(const uint8_t* const* pixels, int64_t channels, uint8_t sign,
                                 int16_t* planes, int64_t plane_stride) {
  const auto flip = hn::Set(half, static_cast<int8_t>(sign));
  int64_t c = 0;
  const auto at = [&](int64_t i) { return reinterpret_cast<const int8_t*>(pixels[i] + c); };
  const auto whole = [&](int64_t i) HWY_ATTR {
    return hn::PromoteTo(d16, hn::Xor(hn::LoadU(half, at(i)), flip));
  };
  const auto partial = [&](int64_t i) HWY_ATTR {
    return hn::PromoteTo(d16, hn::Xor(hn::LoadN(half, at(i), channels - c), flip));
  };
  for (; c + lanes <= channels; c += lanes) input_vector(whole, planes + c, plane_stride);
  if (c < channels) input_vector(partial, planes + c, plane_stride);
}

HWY_FLATTEN void transform_output(const int32_t* planes, int64_t plane_stride, int64_t columns,
                                  const int32_t* start, int64_t start_stride, int32_t* sums) {
  // The results are 576 = 9 * 64 times the sums, modulo 2^32, where 9 has this inverse.
  const Ints ninth = hn::Set(d32, 0x38E38E39);
  for (int64_t c = 0; c < columns; c += lanes / 2) {
    Ints middle[4][6];
    for (int64_t x = 0; x < 6; ++x) {
      const int32_t* line = planes + x * plane_stride + c;
      output_line([&](int64_t y) HWY_ATTR { return hn::Load(d32, line + y * 6 * plane_stride); },
                  [&](int64_t y, Ints v) HWY_ATTR { middle[y][x] = v; });
    }
    for (int64_t y = 0; y < 4; ++y) {
      const auto store = [&](int64_t x, Ints v) HWY_ATTR {
        const Ints before = hn::LoadU(d32, start + (y * 4 + x) * start_stride + c);
        hn::Store(hn::Add(before, hn::ShiftRight<6>(hn::Mul(v, ninth))), d32,
                  sums + (y * 4 + x) * columns + c);
      };
      output_line([&](int64_t x) HWY_ATTR { return middle[y][x]; }, store);
    }
  }
}

IntegerWinogradFunctions functions() { return {lanes, transform_input, transform_output}; }

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(functions);

IntegerWinogradFunctions integer_winograd_functions() { return GRAFT_DISPATCH(functions)(); }

}  // namespace graft::dnn::simd
#endif
