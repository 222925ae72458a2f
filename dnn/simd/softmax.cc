#include "graft/dnn/simd/softmax.h"

#include <cmath>
#include <limits>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/softmax.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/activation-inl.h"
#include "graft/dnn/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> d;
constexpr float lowest = -std::numeric_limits<float>::infinity();

// A NaN may spoil the maximum, which is harmless: it reaches every output through the sum.
HWY_INLINE float row_maximum(const float* x, int64_t count) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  auto even = hn::Set(d, lowest);
  auto odd = even;
  for (; count >= 2 * lanes; count -= 2 * lanes, x += 2 * lanes) {
    even = hn::Max(even, hn::LoadU(d, x));
    odd = hn::Max(odd, hn::LoadU(d, x + lanes));
  }
  for_each_vector(count, [&](int64_t i, auto part)
                             HWY_ATTR { even = hn::Max(even, part.load_or(even, x + i)); });
  return hn::ReduceMax(d, hn::Max(even, odd));
}

void softmax_rows(const float* x, float* y, int64_t rows, int64_t columns, bool logarithm) {
  for (int64_t row = 0; row < rows; ++row, x += columns, y += columns) {
    const auto maximum = hn::Set(d, row_maximum(x, columns));
    auto sums = hn::Zero(d);
    for_each_vector(columns, [&](int64_t i, auto part) HWY_ATTR {
      const auto shifted = hn::Sub(part.load_or(hn::Set(d, lowest), x + i), maximum);
      const auto power = exp_nonpositive(d, shifted);
      sums = hn::Add(sums, power);
      part.store(logarithm ? shifted : power, y + i);
    });
    const float sum = hn::ReduceSum(d, sums);
    const auto norm = hn::Set(d, logarithm ? std::log(sum) : 1 / sum);
    for_each_vector(columns, [&](int64_t i, auto part) HWY_ATTR {
      const auto value = part.load(y + i);
      part.store(logarithm ? hn::Sub(value, norm) : hn::Mul(value, norm), y + i);
    });
  }
}

// Walks along the rows, so that each is read in runs of several cache lines.
void softmax_columns(const float* x, int64_t x_pitch, float* y, int64_t y_pitch, int64_t rows,
                     int64_t columns, bool logarithm) {
  HWY_ALIGN float maxima[softmax_tile];
  HWY_ALIGN float sums[softmax_tile];
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for_each_vector(columns, [&](int64_t i, auto part) HWY_ATTR {
    hn::Store(part.load(x + i), d, maxima + i);
    hn::Store(hn::Zero(d), d, sums + i);
  });
  for (int64_t row = 1; row < rows; ++row) {
    for_each_vector(columns, [&](int64_t i, auto part) HWY_ATTR {
      hn::Store(hn::Max(hn::Load(d, maxima + i), part.load(x + row * x_pitch + i)), d, maxima + i);
    });
  }
  for (int64_t row = 0; row < rows; ++row) {
    for_each_vector(columns, [&](int64_t i, auto part) HWY_ATTR {
      const auto shifted = hn::Sub(part.load(x + row * x_pitch + i), hn::Load(d, maxima + i));
      const auto power = exp_nonpositive(d, shifted);
      hn::Store(hn::Add(hn::Load(d, sums + i), power), d, sums + i);
      part.store(logarithm ? shifted : power, y + row * y_pitch + i);
    });
  }
  for (int64_t i = 0; i < columns; i += lanes) {
    const auto sum = hn::Load(d, sums + i);
    hn::Store(logarithm ? log(d, sum) : hn::Div(hn::Set(d, 1), sum), d, sums + i);
  }
  for (int64_t row = 0; row < rows; ++row, y += y_pitch) {
    for_each_vector(columns, [&](int64_t i, auto part) HWY_ATTR {
      const auto value = part.load(y + i);
      const auto norm = hn::Load(d, sums + i);
      part.store(logarithm ? hn::Sub(value, norm) : hn::Mul(value, norm), y + i);
    });
  }
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(softmax_rows);
HWY_EXPORT(softmax_columns);

SoftmaxRowsFunction softmax_rows_function() { return GRAFT_DISPATCH(softmax_rows); }
SoftmaxColumnsFunction softmax_columns_function() { return GRAFT_DISPATCH(softmax_columns); }

}  // namespace graft::dnn::simd
#endif
