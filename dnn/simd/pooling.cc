#include "graft/dnn/simd/pooling.h"

#include <algorithm>
#include <limits>

#include "graft/dnn/simd/dispatch.h"
#include "graft/dnn/window.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/pooling.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> floats;

template <class T>
struct Maximum {
  using Element = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T identity = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();

  template <class V>
  static HWY_INLINE V combine(V a, V b) {
    if constexpr (Limits::has_quiet_NaN) {
      // A lane with every bit set is a NaN.
      return hn::Or(hn::Max(a, b), hn::VecFromMask(floats, hn::IsEitherNaN(a, b)));
    } else {
      return hn::Max(a, b);
    }
  }
  template <class V>
  static HWY_INLINE V finish(V total, float /*scale*/) {
    return total;
  }
};

struct Mean {
  using Element = float;
  static constexpr float identity = 0;

  template <class V>
  static HWY_INLINE V combine(V a, V b) {
    return hn::Add(a, b);
  }
  template <class V>
  static HWY_INLINE V finish(V total, float scale) {
    return hn::Mul(total, hn::Set(floats, scale));
  }
};

// Reduces four vectors over the taps of `box`, where pixels are `pitch` apart. Together they hide
// the latency of `combine` and share the loops' overhead.
template <class Rule, class T = typename Rule::Element>
HWY_INLINE void reduce_four(const WindowBox& box, const T* x, int64_t pitch, int64_t x_step, T* y,
                            int64_t y_step) {
  const hn::ScalableTag<T> d;
  const float scale = 1 / static_cast<float>(box.divisor);
  auto v0 = hn::Set(d, Rule::identity), v1 = v0, v2 = v0, v3 = v0;
  box.for_each([&](int64_t pixel) HWY_ATTR {
    const T* tap = x + pixel * pitch;
    v0 = Rule::combine(v0, hn::LoadU(d, tap));
    v1 = Rule::combine(v1, hn::LoadU(d, tap + x_step));
    v2 = Rule::combine(v2, hn::LoadU(d, tap + 2 * x_step));
    v3 = Rule::combine(v3, hn::LoadU(d, tap + 3 * x_step));
  });
  hn::StoreU(Rule::finish(v0, scale), d, y);
  hn::StoreU(Rule::finish(v1, scale), d, y + y_step);
  hn::StoreU(Rule::finish(v2, scale), d, y + 2 * y_step);
  hn::StoreU(Rule::finish(v3, scale), d, y + 3 * y_step);
}

// Reduces `count` neighbouring elements.
template <class Rule, class T = typename Rule::Element>
HWY_INLINE void reduce_box(const WindowBox& box, const T* x, int64_t pitch, int64_t count, T* y) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const float scale = 1 / static_cast<float>(box.divisor);
  const auto identity = hn::Set(d, Rule::identity);
  for (; count >= 4 * lanes; count -= 4 * lanes, x += 4 * lanes, y += 4 * lanes) {
    reduce_four<Rule>(box, x, pitch, lanes, y, lanes);
  }
  for_each_vector<T>(count, [&](int64_t i, auto part) HWY_ATTR {
    auto total = identity;
    box.for_each([&](int64_t pixel)
                     HWY_ATTR { total = Rule::combine(total, part.load(x + pixel * pitch + i)); });
    part.store(Rule::finish(total, scale), y + i);
  });
}

template <class Rule, class T = typename Rule::Element>
void pool_channels(const PoolingGeometry& geometry, const void* x, void* y, int64_t begin,
                   int64_t end) {
  const int64_t channels = geometry.channels;
  const int64_t width = geometry.output_width();
  const PoolingAxis& axis = geometry.axes[2];
  const auto lanes = static_cast<int64_t>(hn::Lanes(hn::ScalableTag<T>()));
  // Then four neighbouring windows go together, where they are whole.
  const bool has_few_vectors = channels % lanes == 0 && channels % (4 * lanes) != 0;
  const auto is_whole = [&](int64_t column) {
    return column < width && axis.spans[column].count == axis.window.kernel;
  };
  for (int64_t row = begin; row < end; ++row) {
    const int64_t image = row / geometry.output_rows();
    const T* source = static_cast<const T*>(x) + image * geometry.input_pixels() * channels;
    T* target = static_cast<T*>(y) + row * width * channels;
    const WindowBox rows = geometry.row_box(row % geometry.output_rows());
    for (int64_t column = 0; column < width;) {
      const WindowBox box = geometry.box(rows, column);
      if (!has_few_vectors || !is_whole(column) || !is_whole(column + 3)) {
        reduce_box<Rule>(box, source, channels, channels, target + column++ * channels);
        continue;
      }
      for (int64_t i = 0; i < channels; i += lanes) {
        reduce_four<Rule>(box, source + i, channels, axis.window.stride * channels,
                          target + column * channels + i, channels);
      }
      column += 4;
    }
  }
}

void pool_floats(const PoolingGeometry& geometry, const void* x, void* y, int64_t begin,
                 int64_t end) {
  (geometry.is_max ? pool_channels<Maximum<float>> : pool_channels<Mean>)(geometry, x, y, begin,
                                                                          end);
}

void pool_int8(const PoolingGeometry& geometry, const void* x, void* y, int64_t begin,
               int64_t end) {
  pool_channels<Maximum<int8_t>>(geometry, x, y, begin, end);
}

void pool_uint8(const PoolingGeometry& geometry, const void* x, void* y, int64_t begin,
                int64_t end) {
  pool_channels<Maximum<uint8_t>>(geometry, x, y, begin, end);
}

HWY_INLINE auto load_strided(const float* from, int64_t stride) {
  if (stride == 1) return hn::LoadU(floats, from);
  if (stride == 2) {
    return hn::ConcatEven(floats, hn::LoadU(floats, from + hn::Lanes(floats)),
                          hn::LoadU(floats, from));
  }
  const hn::RebindToSigned<decltype(floats)> d;
  return hn::GatherIndex(floats, from,
                         hn::Mul(hn::Iota(d, 0), hn::Set(d, static_cast<int32_t>(stride))));
}

// Reduces the input rows into one padded line, and then slides the window along that line.
template <class Rule>
void pool_rows(const PoolingGeometry& geometry, const float* x, float* y, int64_t begin,
               int64_t end, float* scratch) {
  const PoolingAxis& axis = geometry.axes[2];
  const WindowAxis window = axis.window;
  const int64_t width = axis.output_size();
  float* scales = scratch;
  float* line = scratch + width + widest_lanes;
  std::fill_n(scratch, pool_planes_scratch(geometry), Rule::identity);
  for (int64_t i = 0; i < width; ++i) scales[i] = 1 / static_cast<float>(axis.spans[i].divisor);

  for (int64_t row = begin; row < end; ++row) {
    const float* image = x + row / geometry.output_rows() * geometry.input_pixels();
    reduce_box<Rule>(geometry.row_box(row % geometry.output_rows()), image, 1, axis.input_size,
                     line + window.pad_begin);
    for_each_vector(width, [&](int64_t i, auto part) HWY_ATTR {
      const float* start = line + i * window.stride;
      auto total = load_strided(start, window.stride);
      for (int64_t tap = 1; tap < window.kernel; ++tap) {
        total = Rule::combine(total, load_strided(start + tap * window.dilation, window.stride));
      }
      if constexpr (std::is_same_v<Rule, Mean>) {
        total = hn::Mul(total, hn::LoadU(floats, scales + i));
      }
      part.store(total, y + row * width + i);
    });
  }
}

void pool_planes(const PoolingGeometry& geometry, const float* x, float* y, int64_t begin,
                 int64_t end, float* scratch) {
  (geometry.is_max ? pool_rows<Maximum<float>> : pool_rows<Mean>)(geometry, x, y, begin, end,
                                                                  scratch);
}

template <class Part>
HWY_INLINE void spread_maximum(const WindowBox& box, const float* dy, const float* x, float* dx,
                               int64_t pitch, Part part) {
  auto largest = hn::Set(floats, Maximum<float>::identity);
  box.for_each([&](int64_t pixel) HWY_ATTR {
    largest = Maximum<float>::combine(largest, part.load(x + pixel * pitch));
  });
  // A lane's gradient turns to zero once a tap has taken it.
  auto gradient = part.load(dy);
  box.for_each([&](int64_t pixel) HWY_ATTR {
    const auto value = part.load(x + pixel * pitch);
    const auto wins = hn::Or(hn::Eq(value, largest), hn::IsNaN(value));
    float* target = dx + pixel * pitch;
    part.store(hn::Add(part.load(target), hn::IfThenElseZero(wins, gradient)), target);
    gradient = hn::IfThenZeroElse(wins, gradient);
  });
}

template <class Part>
HWY_INLINE void spread_mean(const WindowBox& box, const float* dy, float* dx, int64_t pitch,
                            Part part) {
  const auto share = Mean::finish(part.load(dy), 1 / static_cast<float>(box.divisor));
  box.for_each([&](int64_t pixel) HWY_ATTR {
    float* target = dx + pixel * pitch;
    part.store(hn::Add(part.load(target), share), target);
  });
}

void pool_backward(const PoolingGeometry& geometry, const float* dy, const float* x, float* dx,
                   int64_t channels, int64_t pitch) {
  // Rows are zeroed just before their first use, so that they pass through the cache once.
  int64_t cleared = 0;
  const auto clear_to = [&](int64_t pixel) {
    if (channels == pitch && cleared < pixel) {
      std::fill(dx + cleared * pitch, dx + pixel * pitch, 0.0F);
      cleared = pixel;
    }
    for (; cleared < pixel; ++cleared) std::fill_n(dx + cleared * pitch, channels, 0.0F);
  };
  for (int64_t row = 0; row < geometry.output_rows(); ++row) {
    const WindowBox rows = geometry.row_box(row);
    rows.for_each([&](int64_t pixel) { clear_to(pixel + geometry.axes[2].input_size); });
    for (int64_t column = 0; column < geometry.output_width(); ++column, dy += pitch) {
      const WindowBox box = geometry.box(rows, column);
      for_each_vector(channels, [&](int64_t c, auto part) HWY_ATTR {
        if (geometry.is_max) {
          spread_maximum(box, dy + c, x + c, dx + c, pitch, part);
        } else {
          spread_mean(box, dy + c, dx + c, pitch, part);
        }
      });
    }
  }
  clear_to(geometry.input_pixels());
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(pool_floats);
HWY_EXPORT(pool_int8);
HWY_EXPORT(pool_uint8);
HWY_EXPORT(pool_planes);
HWY_EXPORT(pool_backward);

PoolChannelsFunction pool_channels_function(DType dtype) {
  if (dtype == DType::Int8) return GRAFT_DISPATCH(pool_int8);
  if (dtype == DType::Uint8) return GRAFT_DISPATCH(pool_uint8);
  return GRAFT_DISPATCH(pool_floats);
}

PoolPlanesFunction pool_planes_function() { return GRAFT_DISPATCH(pool_planes); }

int64_t pool_planes_scratch(const PoolingGeometry& geometry) {
  // A scale for each column, and then the line. Both are read in whole vectors.
  const PoolingAxis& axis = geometry.axes[2];
  const int64_t columns = axis.output_size() + HWY_NAMESPACE::widest_lanes;
  return columns + std::max(axis.window.pad_begin + axis.input_size,
                            columns * axis.window.stride + axis.window.extent());
}

PoolBackwardFunction pool_backward_function() { return GRAFT_DISPATCH(pool_backward); }

}  // namespace graft::dnn::simd
#endif
