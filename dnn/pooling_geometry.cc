#include "graft/dnn/pooling_geometry.h"

#include <algorithm>

#include "graft/dnn/error.h"
#include "graft/dnn/index_range.h"
#include "graft/dnn/thread_pool.h"
#include "graft/dnn/window.h"

namespace graft::dnn {
namespace {

// How many of the window's taps lie before `limit`, when the first is at `start`.
int64_t taps_before(const WindowAxis& window, int64_t start, int64_t limit) {
  if (limit <= start) return 0;
  return std::min(window.kernel, divide_up(limit - start, window.dilation));
}

PoolingAxis make_axis(const Pooling::Param& param, int index, int64_t input, int64_t output) {
  const WindowAxis window = param.axis(index).resolved(param.padding, input);
  std::vector<WindowSpan> spans(output);
  for (int64_t i = 0; i < output; ++i) {
    const int64_t start = i * window.stride - window.pad_begin;
    const int64_t skipped = taps_before(window, start, 0);
    const int64_t count = taps_before(window, start, input) - skipped;
    const int64_t counted = param.mode == PoolingMode::Average
                                ? taps_before(window, start, input + window.pad_end)
                                : count;
    spans[i] = {.first = count > 0 ? start + skipped * window.dilation : 0,
                .count = count,
                .divisor = std::max<int64_t>(counted, 1)};
  }
  return {window, input, std::move(spans)};
}

}  // namespace

WindowAxis Pooling::Param::axis(int index) const {
  return window_axis(index, static_cast<int>(window.size()), window[index], strides, dilations,
                     pads);
}

int64_t Pooling::Param::output_size(int index, int64_t input_size) const {
  const WindowAxis along = axis(index).resolved(padding, input_size);
  if (padding == Padding::SAME || padding == Padding::SAME_LOWER) {
    return divide_up(input_size, along.stride);
  }
  const int64_t padded = input_size + along.pad_begin + along.pad_end;
  const int64_t room = padded - along.extent();
  GRAFT_CHECK(padded > 0 && room > -along.stride, "a window that spans ", along.extent(),
              " does not fit spatial axis ", index, ", whose size with padding is ", padded);
  if (room <= 0) return 1;
  if (!ceil_mode || padding != Padding::EXPLICIT) return room / along.stride + 1;
  const int64_t last = divide_up(room, along.stride);
  return last * along.stride >= input_size + along.pad_begin ? last : last + 1;
}

PoolingGeometry::PoolingGeometry(const Pooling::Param& param, const TensorShape& input,
                                 const TensorShape& output)
    : is_max(param.mode == PoolingMode::Max),
      images(param.format == Format::NCHW ? input[0] * input[1] : input[0]),
      channels(param.format == Format::NCHW ? 1 : input[input.ndim - 1]) {
  const int rank = input.ndim - 2;
  for (int i = 0; i < rank; ++i) {
    const int axis = spatial_axis(param.format, i);
    axes[3 - rank + i] = make_axis(param, i, input[axis], output[axis]);
  }
}

WindowBox PoolingGeometry::row_box(int64_t row) const {
  const WindowSpan& depth = axes[0].spans[row / axes[1].output_size()];
  const WindowSpan& height = axes[1].spans[row % axes[1].output_size()];
  const int64_t width = axes[2].input_size;
  const int64_t plane = axes[1].input_size * width;
  // A dilation beyond the axis is never stepped over, and its product could overflow.
  const auto dilation = [&](int i) {
    return std::min(axes[i].window.dilation, axes[i].input_size);
  };
  return {.first = depth.first * plane + height.first * width,
          .count = {depth.count, height.count, 1},
          .step = {dilation(0) * plane, dilation(1) * width, dilation(2)},
          .divisor = static_cast<double>(depth.divisor * height.divisor)};
}

double PoolingGeometry::taps() const {
  auto total = static_cast<double>(images * channels);
  for (const PoolingAxis& axis : axes) {
    double along = 0;
    for (const WindowSpan& span : axis.spans) along += static_cast<double>(span.count);
    total *= along;
  }
  return total;
}

int PoolingGeometry::useful_threads(int threads) const {
  return threads_for(threads, static_cast<int64_t>(std::min(taps(), 1e15)));
}

size_t PoolingGeometry::held_bytes() const {
  return (axes[0].spans.size() + axes[1].spans.size() + axes[2].spans.size()) * sizeof(WindowSpan);
}

}  // namespace graft::dnn
