#include "graft/dnn/simd/row_winograd.h"

#include <algorithm>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/row_winograd.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/eight_points-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr int size = RowWinogradKernel::planes;

template <int Taps>
void transform_filter(std::span<const float* const> taps, int64_t count, float* planes,
                      int64_t plane_stride) {
  const FloatTag d;
  for (int64_t i = 0; i < count; i += float_lanes) {
    Floats g[Taps];
    Floats u[size];
    GRAFT_UNROLL
    for (int tap = 0; tap < Taps; ++tap) g[tap] = hn::Load(d, taps[tap] + i);
    EightPoints<Taps>::filter(g, u);
    float* to = planes + i;
    GRAFT_UNROLL
    for (const Floats& plane : u) hn::Store(plane, d, advance(to, plane_stride));
  }
}

HWY_FLATTEN void transform_input(const float* const* sources, int64_t count, float* planes,
                                 int64_t plane_stride) {
  const FloatTag d;
  const float* rows[size];
  std::copy_n(sources, size, rows);
  for_each_channel_vector(count, [&](int64_t offset, auto part) HWY_ATTR {
    Floats x[size];
    GRAFT_UNROLL
    for (int i = 0; i < size; ++i) x[i] = part.load(rows[i] + offset);
    Floats v[size];
    EightPoints<3>::input(x, v);
    float* to = planes + offset;
    GRAFT_UNROLL
    for (const Floats& plane : v) hn::StoreU(plane, d, advance(to, plane_stride));
  });
}

template <int Outputs>
HWY_FLATTEN void transform_output(const float* planes, int64_t plane_stride, int64_t channels,
                                  std::span<const RowWinogradKernel::Outputs> positions,
                                  int64_t pixel_step, const Destination& output) {
  const Destination to = output;  // A copy, which the stores cannot alias.
  const int64_t width = (channels + float_lanes - 1) / float_lanes * float_lanes;
  for (const auto [pixel, count] : positions) {
    for_each_channel_vector(channels, [&](int64_t channel, auto part) HWY_ATTR {
      Floats y[Outputs];
      Floats m[size];
      const float* from = planes + channel;
      GRAFT_UNROLL
      for (Floats& plane : m) plane = hn::Load(FloatTag(), advance(from, plane_stride));
      m[1] = hn::Add(m[1], load_bias(to, channel, part));
      EightPoints<size + 1 - Outputs>::output(m, y);
      int64_t offset = pixel * to.stride + channel;
      GRAFT_UNROLL
      for (int i = 0; i < Outputs; ++i, offset += pixel_step * to.stride) {
        if (HWY_UNLIKELY(i == count)) break;
        store_result(y[i], to, offset, part);
      }
    });
    planes += width;
  }
}

template <int Taps>
constexpr RowWinogradKernel version{transform_filter<Taps>, transform_input,
                                    transform_output<size + 1 - Taps>};

RowWinogradKernel choose_row_winograd(int64_t taps) {
  constexpr RowWinogradKernel versions[] = {version<2>, version<3>, version<4>, version<5>};
  return versions[taps - RowWinogradKernel::fewest_taps];
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(choose_row_winograd);

RowWinogradKernel row_winograd_kernel(int64_t taps) {
  return GRAFT_DISPATCH(choose_row_winograd)(taps);
}

}  // namespace graft::dnn::simd
#endif
