#include "graft/dnn/simd/integer_depthwise.h"

#include <algorithm>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/integer_depthwise.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/integer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<uint8_t, decltype(d32)> quarter;
constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(d32));

// One vector of channels, along the row.
template <class Load>
HWY_INLINE void pair_up_vector(const PairedRow& row, const Load& load, int32_t* pairs) {
  const Ints flip = hn::Set(d32, row.sign * 0x10001);
  const Ints padding = hn::Set(d32, row.zero ^ row.sign);
  const auto store = [&](Ints low, Ints high) HWY_ATTR {
    hn::Store(hn::Xor(hn::Or(low, hn::ShiftLeft<16>(high)), flip), d32, pairs);
    pairs += row.stride;
  };
  const auto checked = [&](int64_t column) HWY_ATTR {
    return column >= 0 && column < row.columns ? load(column) : padding;
  };
  int64_t column = row.first;
  const int64_t end = row.first + row.places * row.step;
  const int64_t inner_end = std::min(end, row.columns - row.partner);
  for (; column < std::min<int64_t>(end, 0); column += row.step) {
    store(padding, checked(column + row.partner));
  }
  if (row.step == row.partner && column < inner_end) {
    for (Ints low = load(column); column < inner_end; column += row.step) {
      const Ints high = load(column + row.partner);
      store(low, high);
      low = high;
    }
  }
  for (; column < inner_end; column += row.step) store(load(column), load(column + row.partner));
  for (; column < end; column += row.step) store(checked(column), padding);
}

HWY_FLATTEN void pair_up(const PairedRow& given, int32_t* pairs) {
  const PairedRow row = given;
  for (int64_t c = 0; c < row.channels; c += lanes) {
    if (row.values == nullptr) {
      const Ints padding = hn::Set(d32, row.zero * 0x10001);
      for (int64_t i = 0; i < row.places; ++i) hn::Store(padding, d32, pairs + i * row.stride + c);
    } else if (c + lanes <= row.channels) {
      const auto load = [&](int64_t column) HWY_ATTR {
        return hn::PromoteTo(d32, hn::LoadU(quarter, row.values + column * row.column_stride + c));
      };
      pair_up_vector(row, load, pairs + c);
    } else {
      const auto load = [&](int64_t column) HWY_ATTR {
        const uint8_t* first = row.values + column * row.column_stride + c;
        return hn::PromoteTo(d32, hn::LoadN(quarter, first, row.channels - c));
      };
      pair_up_vector(row, load, pairs + c);
    }
  }
}

HWY_INLINE Ints product(const int32_t* values, Ints weights) {
  return hn::WidenMulPairwiseAdd(d32, hn::BitCast(d16, weights),
                                 hn::BitCast(d16, hn::Load(d32, values)));
}

// Adds `Pairs` pairs of taps, whose weights stay in registers, to the start or to the sums.
template <int Pairs, bool IsFirst>
void add_pairs(const PairedSums& given, int64_t first, int32_t* sums) {
  const PairedSums row = given;
  const int32_t* taps[Pairs];
  std::copy_n(row.taps + first, Pairs, taps);
  for (int64_t c = 0; c < row.channels; c += lanes) {
    Ints weights[Pairs];
#pragma GCC unroll 6
    for (int i = 0; i < Pairs; ++i) {
      weights[i] = hn::Load(d32, row.weights + c * row.pairs + (first + i) * lanes);
    }
    const Ints start = hn::Load(d32, row.start + c);
    int32_t* to = sums + c;
    const int64_t end = c + row.pixels * row.pixel_stride;
    for (int64_t place = c; place < end; place += row.pixel_stride, to += row.sums_stride) {
      Ints sum = IsFirst ? start : hn::Load(d32, to);
#pragma GCC unroll 6
      for (int i = 0; i < Pairs; ++i) sum = hn::Add(sum, product(taps[i] + place, weights[i]));
      hn::Store(sum, d32, to);
    }
  }
}

void sum(const PairedSums& row, int32_t* sums) {
  int64_t done = row.pairs >= 6 ? 6 : 1;
  (done == 6 ? add_pairs<6, true> : add_pairs<1, true>)(row, 0, sums);
  for (; done + 6 <= row.pairs; done += 6) add_pairs<6, false>(row, done, sums);
  for (; done + 3 <= row.pairs; done += 3) add_pairs<3, false>(row, done, sums);
  for (; done < row.pairs; ++done) add_pairs<1, false>(row, done, sums);
}

IntegerDepthwiseFunctions functions() { return {lanes, pair_up, sum}; }

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(functions);

IntegerDepthwiseFunctions integer_depthwise_functions() { return GRAFT_DISPATCH(functions)(); }

}  // namespace graft::dnn::simd
#endif
