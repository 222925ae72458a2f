#include "graft/dnn/simd/reduce.h"

#include <algorithm>
#include <limits>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/reduce.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(D()));
constexpr float infinity = std::numeric_limits<float>::infinity();

// No accumulator takes more than this many terms in a row, which bounds the rounding error.
constexpr int64_t longest_chain = 64;

enum class Kind : uint8_t { Sum, SumSquare, Product, Max, Min };

template <Kind K>
constexpr float identity =
    K == Kind::Max ? -infinity : (K == Kind::Min ? infinity : K == Kind::Product);

template <Kind K, class Vector>
HWY_INLINE Vector combine(Vector a, Vector b) {
  // On x86, Max and Min return their second operand if either is NaN.
  if constexpr (K == Kind::Max) return hn::IfThenElse(hn::IsNaN(a), a, hn::Max(a, b));
  if constexpr (K == Kind::Min) return hn::IfThenElse(hn::IsNaN(a), a, hn::Min(a, b));
  if constexpr (K == Kind::Product) return hn::Mul(a, b);
  if constexpr (K == Kind::Sum || K == Kind::SumSquare) return hn::Add(a, b);
}

template <Kind K>
HWY_INLINE V term(V x) {
  return K == Kind::SumSquare ? hn::Mul(x, x) : x;
}

template <Kind K>
HWY_INLINE V load_term(const float* source) {
  return term<K>(hn::LoadU(D(), source));
}

template <Kind K, class Tag>
HWY_INLINE float combine_lanes(Tag /*d*/, hn::Vec<Tag> x) {
  if constexpr (hn::MaxLanes(Tag()) == 1) {
    return hn::GetLane(x);
  } else {
    const hn::Half<Tag> half;
    return combine_lanes<K>(half, combine<K>(hn::LowerHalf(half, x), hn::UpperHalf(half, x)));
  }
}

// A vector whose lanes combine to the result of the run.
template <Kind K>
HWY_INLINE V reduce_short_run(const float* source, int64_t count) {
  const D d;
  V a = hn::Set(d, identity<K>);
  int64_t i = 0;
  if (count >= 4 * lanes) {
    V b = a;
    V c = a;
    V e = a;
    for (; i + 4 * lanes <= count; i += 4 * lanes) {
      a = combine<K>(a, load_term<K>(source + i));
      b = combine<K>(b, load_term<K>(source + i + lanes));
      c = combine<K>(c, load_term<K>(source + i + 2 * lanes));
      e = combine<K>(e, load_term<K>(source + i + 3 * lanes));
    }
    a = combine<K>(combine<K>(a, b), combine<K>(c, e));
  }
  for (; i + lanes <= count; i += lanes) a = combine<K>(a, load_term<K>(source + i));
  if (i == count) return a;
  return combine<K>(a, term<K>(hn::LoadNOr(hn::Set(d, identity<K>), d, source + i, count - i)));
}

template <Kind K>
HWY_NOINLINE float reduce_run(const float* source, int64_t count) {
  if (count <= longest_chain * 4 * lanes) {
    return combine_lanes<K>(D(), reduce_short_run<K>(source, count));
  }
  const int64_t half = count / (8 * lanes) * (4 * lanes);
  const hn::CappedTag<float, 1> one;
  const auto first = hn::Set(one, reduce_run<K>(source, half));
  return hn::GetLane(combine<K>(first, hn::Set(one, reduce_run<K>(source + half, count - half))));
}

template <Kind K>
void reduce_each_row(FloatRows source, float divisor, float* results) {
  int64_t row = 0;
  if (source.stride <= 8) {  // Combining the lanes would cost more than gathering one row for each.
    const D d;
    const hn::RebindToSigned<D> di;
    const auto starts = hn::Mul(hn::Iota(di, 0), hn::Set(di, static_cast<int32_t>(source.stride)));
    for (; row + lanes <= source.rows; row += lanes) {
      V total = hn::Set(d, identity<K>);
      for (int64_t j = 0; j < source.columns; ++j) {
        const V x = hn::GatherIndex(d, source.data + row * source.stride + j, starts);
        total = combine<K>(total, term<K>(x));
      }
      hn::StoreU(hn::Div(total, hn::Set(d, divisor)), d, results + row);
    }
  }
  for (; row < source.rows; ++row) {
    results[row] = reduce_run<K>(source.data + row * source.stride, source.columns) / divisor;
  }
}

// A vector of a row's columns, fewer at its end.
HWY_INLINE V load_columns(const float* source, int64_t available) {
  return available >= lanes ? hn::LoadU(D(), source) : hn::LoadN(D(), source, available);
}

// Leaves the results in `totals`, which is aligned and has room for whole vectors. Taking a few
// rows at a time reads memory in order, and touches the totals seldom.
template <Kind K>
HWY_NOINLINE void total_short_columns(FloatRows source, float* totals) {
  constexpr int64_t band = 8;
  const D d;
  for (int64_t first = 0; first < source.rows; first += band) {
    const int64_t rows = std::min(band, source.rows - first);
    for (int64_t j = 0; j < source.columns; j += lanes) {
      const float* top = source.data + first * source.stride + j;
      V total = hn::Set(d, identity<K>);
      if (rows == band && j + lanes <= source.columns) {
#pragma GCC unroll 8
        for (int64_t i = 0; i < band; ++i) {
          total = combine<K>(total, load_term<K>(top + i * source.stride));
        }
      } else {
        for (int64_t i = 0; i < rows; ++i) {
          total =
              combine<K>(total, term<K>(load_columns(top + i * source.stride, source.columns - j)));
        }
      }
      hn::Store(first == 0 ? total : combine<K>(hn::Load(d, totals + j), total), d, totals + j);
    }
  }
}

template <Kind K>
HWY_NOINLINE void total_columns(FloatRows source, float* totals) {
  if (source.rows <= 8 * longest_chain) return total_short_columns<K>(source, totals);
  const D d;
  const int64_t half = source.rows / 16 * 8;
  HWY_ALIGN float lower[max_reduced_columns];
  total_columns<K>({source.data, half, source.columns, source.stride}, totals);
  total_columns<K>(
      {source.data + half * source.stride, source.rows - half, source.columns, source.stride},
      lower);
  for (int64_t j = 0; j < source.columns; j += lanes) {
    hn::Store(combine<K>(hn::Load(d, totals + j), hn::Load(d, lower + j)), d, totals + j);
  }
}

HWY_NOINLINE void store_quotients(const float* totals, int64_t count, float divisor,
                                  float* results) {
  const D d;
  for (int64_t j = 0; j < count; j += lanes) {
    const V total = hn::Load(d, totals + j);
    const V result = divisor == 1 ? total : hn::Div(total, hn::Set(d, divisor));
    if (j + lanes <= count) {
      hn::StoreU(result, d, results + j);
    } else {
      hn::StoreN(result, d, results + j, count - j);
    }
  }
}

template <Kind K>
void reduce_each_column(FloatRows source, float divisor, float* results) {
  HWY_ALIGN float totals[max_reduced_columns];
  total_columns<K>(source, totals);
  store_quotients(totals, source.columns, divisor, results);
}

// The first or last place of `value`, which must occur. A NaN matches any NaN.
int64_t find(const float* source, int64_t count, float value, bool last) {
  const D d;
  for (int64_t done = 0; done < count; done += lanes) {
    const int64_t length = std::min(lanes, count - done);
    const int64_t start = last ? count - done - length : done;
    const V x = load_columns(source + start, length);
    const auto found =
        hn::And(hn::FirstN(d, length), hn::Or(hn::Eq(x, hn::Set(d, value)), hn::IsNaN(x)));
    if (hn::AllFalse(d, found)) continue;
    const size_t lane = last ? hn::FindKnownLastTrue(d, found) : hn::FindKnownFirstTrue(d, found);
    return start + static_cast<int64_t>(lane);
  }
  return 0;
}

void winner_of_each_row(FloatRows source, bool largest, bool last_on_ties, int64_t* indices) {
  const auto extreme = largest ? reduce_run<Kind::Max> : reduce_run<Kind::Min>;
  for (int64_t row = 0; row < source.rows; ++row) {
    const float* run = source.data + row * source.stride;
    indices[row] = find(run, source.columns, extreme(run, source.columns), last_on_ties);
  }
}

void winner_of_each_column(FloatRows source, bool largest, bool last_on_ties, int64_t* indices) {
  const D d;
  const hn::RebindToSigned<D> di;
  const V sign = hn::Set(d, largest ? 0.0F : -0.0F);
  for (int64_t j = 0; j < source.columns; j += lanes) {
    V best = hn::Set(d, -infinity);
    auto winners = hn::Zero(di);
    // Walking away from the end that wins ties lets only a better value replace the best.
    if (last_on_ties) winners = hn::Set(di, static_cast<int32_t>(source.rows - 1));
    for (int64_t i = 0; i < source.rows; ++i) {
      const int64_t row = last_on_ties ? source.rows - 1 - i : i;
      const V x =
          hn::Xor(sign, load_columns(source.data + row * source.stride + j, source.columns - j));
      const auto stays = hn::Or(hn::Le(x, best), hn::IsNaN(best));
      best = hn::IfThenElse(stays, best, x);
      winners = hn::IfThenElse(hn::RebindMask(di, stays), winners,
                               hn::Set(di, static_cast<int32_t>(row)));
    }
    HWY_ALIGN int32_t narrow[lanes];
    hn::Store(winners, di, narrow);
    std::copy_n(narrow, std::min(lanes, source.columns - j), indices + j);
  }
}

template <Kind K>
constexpr Reducer reducer = {reduce_each_row<K>, reduce_each_column<K>};

Reducers all_reducers() {
  return {reducer<Kind::Sum>,     reducer<Kind::SumSquare>,
          reducer<Kind::Product>, reducer<Kind::Max>,
          reducer<Kind::Min>,     {winner_of_each_row, winner_of_each_column}};
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(all_reducers);

Reducers reducers() { return GRAFT_DISPATCH(all_reducers)(); }

}  // namespace graft::dnn::simd
#endif
