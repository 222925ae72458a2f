#include "graft/dnn/convolution_tiles.h"

namespace graft::dnn {

WinogradTiles::WinogradTiles(const ConvGeometry& g, int m)
    : height_(g.height()),
      width_(g.width()),
      m_(m),
      transforms_(simd::winograd_kernel(m, static_cast<int>(height_.kernel))),
      zeros_(g.input_channels()) {}

bool WinogradTiles::suit(const ConvGeometry& g) {
  return g.groups == 1 && g.width().dilation == 1 && cover(g, 3);
}

bool WinogradTiles::cover(const ConvGeometry& g, int taps) {
  const auto suits = [&](const ConvAxis& axis) { return axis.kernel == taps && axis.stride == 1; };
  return suits(g.height()) && suits(g.width()) && g.height().dilation == g.width().dilation;
}

void WinogradTiles::transform_inputs(const float* x, IndexRange tiles, float* planes,
                                     int64_t row_stride, int64_t plane_stride) const {
  const int64_t channels = std::ssize(zeros_);
  for_each(tiles, [&](int64_t index, int64_t image, int64_t top, int64_t left) {
    const float* pixels[simd::WinogradKernel::most_planes];
    const float** pixel = pixels;
    for (int64_t i = 0; i < side(); ++i) {
      const int64_t row = height_.source(top, i);
      const int64_t first = (image * height_.input + row) * width_.input;
      const int64_t end = height_.contains(row) ? width_.input : 0;
      for (int64_t j = 0; j < side(); ++j) {
        const int64_t column = left + j * width_.dilation - width_.pad_begin;
        *pixel++ = column >= 0 && column < end ? x + (first + column) * channels : zeros_.data();
      }
    }
    transforms_.transform_input(pixels, channels, planes + index * row_stride, plane_stride);
  });
}

}  // namespace graft::dnn
