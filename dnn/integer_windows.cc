#include "graft/dnn/integer_windows.h"

#include <cstring>

namespace graft::dnn {

IntegerWindows::IntegerWindows(const IntegerProduct& product,
                               const simd::IntegerGemmFunctions& functions)
    : g_(product.geometry()), sign_(product.x_sign()), gather_(functions.gather) {
  const bool joins_taps = g_.groups == 1 && g_.width().dilation == 1;
  run_taps_ = joins_taps ? g_.width().kernel : 1;
  for (int64_t tap = 0; tap < g_.taps(); tap += run_taps_) {
    const Position at = position_of(tap, &ConvAxis::kernel);
    taps_.push_back(at);
    places_.push_back(offset_of(
        {at[0] * g_.axes[0].dilation, at[1] * g_.axes[1].dilation, at[2] * g_.axes[2].dilation}));
  }
}

void IntegerWindows::copy(const uint8_t* x, IndexRange rows, int64_t group, uint8_t padding,
                          uint8_t* to, int64_t stride) const {
  const int64_t image_size = g_.x_strides().image;
  const uint8_t* end = x + g_.batch * image_size;
  const uint8_t* image = x + rows.begin / g_.output_pixels() * image_size + group * g_.group_inputs;
  Position at = position_of(rows.begin, &ConvAxis::output);
  const ConvAxis& width = g_.width();
  for (int64_t left = rows.size(); left > 0;) {
    Position corner{};
    bool is_inside = true;
    for (size_t i = 0; i < 3; ++i) {
      corner[i] = g_.axes[i].source(at[i], 0);
      is_inside =
          is_inside && corner[i] >= 0 && corner[i] + g_.axes[i].extent() <= g_.axes[i].input;
    }
    int64_t count = 1;
    if (is_inside) {
      count = std::min(left, (width.input - width.extent() - corner[2]) / width.stride + 1);
      gather_({image + offset_of(corner), end, count, width.stride * g_.input_channels(),
               places_.data(), std::ssize(places_), run_taps_ * g_.group_inputs, sign_},
              to, stride);
    } else {
      copy_at_border(image, end, at, padding, to);
    }
    left -= count;
    to += count * stride;
    at[2] += count - 1;
    int axis = 2;
    for (; axis >= 0 && ++at[axis] == g_.axes[axis].output; --axis) at[axis] = 0;
    if (axis < 0) image += image_size;
  }
}

IntegerWindows::Position IntegerWindows::position_of(int64_t index,
                                                     int64_t ConvAxis::* size) const {
  const int64_t width = g_.axes[2].*size;
  const int64_t height = g_.axes[1].*size;
  return {index / width / height % (g_.axes[0].*size), index / width % height, index % width};
}

int64_t IntegerWindows::offset_of(const Position& at) const {
  return ((at[0] * g_.axes[1].input + at[1]) * g_.axes[2].input + at[2]) * g_.input_channels();
}

void IntegerWindows::copy_at_border(const uint8_t* image, const uint8_t* end, const Position& at,
                                    uint8_t padding, uint8_t* to) const {
  const int64_t channels = g_.group_inputs;
  for (const Position& tap : taps_) {
    Position from{};
    for (size_t i = 0; i < 3; ++i) from[i] = g_.axes[i].source(at[i], tap[i]);
    const bool has_row = g_.axes[0].contains(from[0]) && g_.axes[1].contains(from[1]);
    const int64_t first = has_row ? std::clamp<int64_t>(-from[2], 0, run_taps_) : run_taps_;
    const int64_t last = std::clamp(g_.width().input - from[2], first, run_taps_);
    if (first > 0) std::memset(to, padding, first * channels);
    if (first < last) {
      const int64_t place = offset_of({from[0], from[1], from[2] + first});
      gather_({image, end, 1, 0, &place, 1, (last - first) * channels, sign_},
              to + first * channels, 0);
    }
    if (last < run_taps_) std::memset(to + last * channels, padding, (run_taps_ - last) * channels);
    to += run_taps_ * channels;
  }
}

}  // namespace graft::dnn
