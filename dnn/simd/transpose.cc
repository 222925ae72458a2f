#include "graft/dnn/simd/transpose.h"

#include <algorithm>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/transpose.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Elements are only moved, so every bit pattern survives as a float.
struct Block {
  const float* source;
  int64_t source_stride;
  float* target;
  int64_t target_stride;
  int64_t rows;
  int64_t columns;
};

// Four elements from each of several places, `stride` apart.
template <class D>
HWY_INLINE hn::Vec<D> load_quads(D d, const float* source, int64_t stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, source);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, hn::LoadU(half, source + stride), hn::LoadU(half, source));
  }
}

// Four rows of one vector each.
template <class D>
HWY_INLINE void transpose_strip(D d, const float* source, int64_t source_stride, float* target,
                                int64_t target_stride) {
  const auto v0 = load_quads(d, source, 4 * source_stride);
  const auto v1 = load_quads(d, source + source_stride, 4 * source_stride);
  const auto v2 = load_quads(d, source + 2 * source_stride, 4 * source_stride);
  const auto v3 = load_quads(d, source + 3 * source_stride, 4 * source_stride);
  const auto low_even = hn::InterleaveLower(d, v0, v2);
  const auto low_odd = hn::InterleaveLower(d, v1, v3);
  const auto high_even = hn::InterleaveUpper(d, v0, v2);
  const auto high_odd = hn::InterleaveUpper(d, v1, v3);
  hn::StoreU(hn::InterleaveLower(d, low_even, low_odd), d, target);
  hn::StoreU(hn::InterleaveUpper(d, low_even, low_odd), d, target + target_stride);
  hn::StoreU(hn::InterleaveLower(d, high_even, high_odd), d, target + 2 * target_stride);
  hn::StoreU(hn::InterleaveUpper(d, high_even, high_odd), d, target + 3 * target_stride);
}

// Here and below, the last step overlaps the one before it, so that there is no remainder.
template <class D>
bool transpose_strips(D d, const Block block) {
  constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(D()));
  if (block.rows < 4 || block.columns < lanes) return false;
  for (int64_t i = 0; i < block.rows; i += 4) {
    const int64_t row = std::min(i, block.rows - 4);
    for (int64_t j = 0; j < block.columns; j += lanes) {
      const int64_t column = std::min(j, block.columns - lanes);
      transpose_strip(d, block.source + column * block.source_stride + row, block.source_stride,
                      block.target + row * block.target_stride + column, block.target_stride);
    }
  }
  return true;
}

// Two or three planes become pixels.
template <class D>
bool interleave(D d, const Block block) {
  constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(D()));
  if (block.target_stride != block.columns || block.rows < lanes) return false;
  for (int64_t i = 0; i < block.rows; i += lanes) {
    const int64_t row = std::min(i, block.rows - lanes);
    const float* source = block.source + row;
    const auto first = hn::LoadU(d, source);
    const auto second = hn::LoadU(d, source + block.source_stride);
    if (block.columns == 2) {
      hn::StoreInterleaved2(first, second, d, block.target + 2 * row);
    } else {
      const auto third = hn::LoadU(d, source + 2 * block.source_stride);
      hn::StoreInterleaved3(first, second, third, d, block.target + 3 * row);
    }
  }
  return true;
}

// Pixels become two or three planes.
template <class D>
bool deinterleave(D d, const Block block) {
  constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(D()));
  if (block.source_stride != block.rows || block.columns < lanes) return false;
  for (int64_t j = 0; j < block.columns; j += lanes) {
    const int64_t column = std::min(j, block.columns - lanes);
    float* target = block.target + column;
    hn::Vec<D> first;
    hn::Vec<D> second;
    if (block.rows == 2) {
      hn::LoadInterleaved2(d, block.source + 2 * column, first, second);
    } else {
      hn::Vec<D> third;
      hn::LoadInterleaved3(d, block.source + 3 * column, first, second, third);
      hn::StoreU(third, d, target + 2 * block.target_stride);
    }
    hn::StoreU(first, d, target);
    hn::StoreU(second, d, target + block.target_stride);
  }
  return true;
}

bool transpose(const std::byte* source, int64_t source_stride, std::byte* target,
               int64_t target_stride, int64_t rows, int64_t columns) {
  const Block block{reinterpret_cast<const float*>(source),
                    source_stride / 4,
                    reinterpret_cast<float*>(target),
                    target_stride / 4,
                    rows,
                    columns};
  const hn::CappedTag<float, 8> d;
  if (columns == 2 || columns == 3) return interleave(d, block);
  if (rows == 2 || rows == 3) return deinterleave(d, block);
  return transpose_strips(d, block) || transpose_strips(hn::Full128<float>(), block);
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(transpose);

TransposeFunction transpose_function() { return GRAFT_DISPATCH(transpose); }

}  // namespace graft::dnn::simd
#endif
