#include "graft/dnn/simd/resize.h"

#include <algorithm>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/resize.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> d;

// Up to four taps in one sweep, with their weights and addresses in registers.
template <size_t size>
HWY_INLINE void blend_few(const ResizeTap* taps, float scale, const float* x, int64_t pitch,
                          int64_t count, bool accumulate, float* y) {
  const float* rows[size];
  hn::Vec<hn::ScalableTag<float>> weights[size];
  HWY_UNROLL(4)
  for (size_t k = 0; k < size; ++k) {
    rows[k] = x + taps[k].index * pitch;
    weights[k] = hn::Set(d, scale * static_cast<float>(taps[k].weight));
  }
  for_each_vector(count, [&](int64_t i, auto part) HWY_ATTR {
    auto sum = hn::Mul(weights[0], part.load(rows[0] + i));
    HWY_UNROLL(4)
    for (size_t k = 1; k < size; ++k) sum = hn::MulAdd(weights[k], part.load(rows[k] + i), sum);
    part.store(accumulate ? hn::Add(sum, part.load(y + i)) : sum, y + i);
  });
}

HWY_INLINE void blend(std::span<const ResizeTap> taps, float scale, const float* x, int64_t pitch,
                      int64_t count, bool accumulate, float* y) {
  if (taps.empty() && !accumulate) std::fill_n(y, count, 0.0F);
  for (; taps.size() >= 4; taps = taps.subspan(4), accumulate = true) {
    blend_few<4>(taps.data(), scale, x, pitch, count, accumulate, y);
  }
  if (taps.size() == 3) blend_few<3>(taps.data(), scale, x, pitch, count, accumulate, y);
  if (taps.size() == 2) blend_few<2>(taps.data(), scale, x, pitch, count, accumulate, y);
  if (taps.size() == 1) blend_few<1>(taps.data(), scale, x, pitch, count, accumulate, y);
}

void blend_rows(std::span<const ResizeTap> taps, float scale, const float* x, int64_t pitch,
                int64_t count, bool accumulate, float* y) {
  blend(taps, scale, x, pitch, count, accumulate, y);
}

void blend_pixels(const ResizeTable& table, int64_t depth, const float* x, float* y) {
  for (int64_t i = 0; i < table.output_size; ++i) {
    blend(table.at(i), 1, x, depth, depth, false, y + i * depth);
  }
}

void blend_lanes(const LaneTable& table, const float* x, float* y) {
  const hn::RebindToSigned<hn::ScalableTag<float>> di;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const int64_t* starts = table.starts.data();
  const LaneTable::Step* steps = table.steps.data();
  const int32_t* all_offsets = table.offsets.data();
  const float* all_weights = table.weights.data();
  for_each_vector(table.outputs, [&](int64_t i, auto part) HWY_ATTR {
    auto sum = hn::Zero(d);
    for (int64_t step = starts[0]; step < starts[1]; ++step) {
      const float* base = x + steps[step].base;
      const auto offsets = hn::LoadU(di, all_offsets + step * lanes);
      const auto weights = hn::LoadU(d, all_weights + step * lanes);
      const auto values = steps[step].is_near ? hn::TableLookupLanes(hn::LoadU(d, base),
                                                                     hn::IndicesFromVec(d, offsets))
                                              : hn::GatherIndex(d, base, offsets);
      // An idle lane must not turn an infinity into NaN.
      sum = hn::MulAdd(weights, hn::IfThenZeroElse(hn::Eq(weights, hn::Zero(d)), values), sum);
    }
    ++starts;
    part.store(sum, y + i);
  });
}

int64_t count_lanes() { return static_cast<int64_t>(hn::Lanes(d)); }

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(blend_rows);
HWY_EXPORT(blend_pixels);
HWY_EXPORT(blend_lanes);
HWY_EXPORT(count_lanes);

BlendRowsFunction blend_rows_function() { return GRAFT_DISPATCH(blend_rows); }
BlendPixelsFunction blend_pixels_function() { return GRAFT_DISPATCH(blend_pixels); }
BlendLanesFunction blend_lanes_function() { return GRAFT_DISPATCH(blend_lanes); }

LaneTable::LaneTable(const ResizeTable& table, int64_t depth)
    : lanes(GRAFT_DISPATCH(count_lanes)()), outputs(table.output_size * depth) {
  std::vector<std::pair<int64_t, ResizeTap>> busy;
  for (int64_t first = 0; first < outputs; first += lanes) {
    for (size_t k = 0;; ++k) {
      busy.clear();
      for (int64_t i = first; i < std::min(first + lanes, outputs); ++i) {
        const std::span<const ResizeTap> taps = table.at(i / depth);
        if (k >= taps.size()) continue;
        busy.push_back({i - first, {taps[k].index * depth + i % depth, taps[k].weight}});
      }
      if (busy.empty()) break;
      const auto [low, high] =
          std::ranges::minmax(busy, {}, [](const auto& entry) { return entry.second.index; });
      const size_t start = offsets.size();
      offsets.resize(start + lanes);
      weights.resize(start + lanes);
      steps.push_back({low.second.index, high.second.index - low.second.index < lanes});
      for (const auto& [lane, tap] : busy) {
        offsets[start + lane] = static_cast<int32_t>(tap.index - low.second.index);
        weights[start + lane] = static_cast<float>(tap.weight);
      }
    }
    starts.push_back(std::ssize(steps));
  }
}

size_t LaneTable::held_bytes() const {
  return starts.size() * sizeof(int64_t) + steps.size() * sizeof(Step) +
         offsets.size() * (sizeof(int32_t) + sizeof(float));
}

}  // namespace graft::dnn::simd
#endif
