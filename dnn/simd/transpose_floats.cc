#include "graft/dnn/simd/transpose_floats.h"

#include <algorithm>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/transpose_floats.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE void transpose_4x4(const float* from, int64_t from_pitch, float* to, int64_t to_pitch) {
  const hn::FixedTag<float, 4> d;
  const auto row = [&](int i) HWY_ATTR { return hn::LoadU(d, from + i * from_pitch); };
  const auto left_even = hn::InterleaveLower(d, row(0), row(2));
  const auto left_odd = hn::InterleaveLower(d, row(1), row(3));
  const auto right_even = hn::InterleaveUpper(d, row(0), row(2));
  const auto right_odd = hn::InterleaveUpper(d, row(1), row(3));
  hn::StoreU(hn::InterleaveLower(d, left_even, left_odd), d, to);
  hn::StoreU(hn::InterleaveUpper(d, left_even, left_odd), d, to + to_pitch);
  hn::StoreU(hn::InterleaveLower(d, right_even, right_odd), d, to + 2 * to_pitch);
  hn::StoreU(hn::InterleaveUpper(d, right_even, right_odd), d, to + 3 * to_pitch);
}

void transpose_floats(const float* from, int64_t from_pitch, float* to, int64_t to_pitch,
                      int64_t rows, int64_t columns) {
  if (rows >= 4 && columns >= 4) {
    // The last block of a ragged side overlaps the one before it.
    for (int64_t next_row = 0; next_row < rows; next_row += 4) {
      const int64_t r = std::min(next_row, rows - 4);
      for (int64_t next_column = 0; next_column < columns; next_column += 4) {
        const int64_t c = std::min(next_column, columns - 4);
        transpose_4x4(from + r * from_pitch + c, from_pitch, to + c * to_pitch + r, to_pitch);
      }
    }
    return;
  }
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (; columns == 2 && from_pitch == 2 && rows >= lanes;
       rows -= lanes, from += 2 * lanes, to += lanes) {
    const auto low = hn::LoadU(d, from);
    const auto high = hn::LoadU(d, from + lanes);
    hn::StoreU(hn::ConcatEven(d, high, low), d, to);
    hn::StoreU(hn::ConcatOdd(d, high, low), d, to + to_pitch);
  }
  for (; rows == 2 && to_pitch == 2 && columns >= lanes;
       columns -= lanes, from += lanes, to += 2 * lanes) {
    hn::StoreInterleaved2(hn::LoadU(d, from), hn::LoadU(d, from + from_pitch), d, to);
  }
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) to[c * to_pitch + r] = from[r * from_pitch + c];
  }
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(transpose_floats);

TransposeFloatsFunction transpose_floats_function() { return GRAFT_DISPATCH(transpose_floats); }

}  // namespace graft::dnn::simd
#endif
