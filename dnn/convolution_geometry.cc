#include "graft/dnn/convolution_geometry.h"

#include "graft/dnn/error.h"
#include "graft/dnn/window.h"

namespace graft::dnn {
namespace {

ImageStrides image_strides(Format format, int64_t channels, int64_t pixels) {
  if (format == Format::NCHW) return {.image = channels * pixels, .channel = pixels, .pixel = 1};
  return {.image = channels * pixels, .channel = 1, .pixel = channels};
}

}  // namespace

ConvGeometry::ConvGeometry(const Convolution::Param& param, const TensorShape& x,
                           const TensorShape& filter, const TensorShape& y)
    : format(param.format),
      filter_format(param.filter_format),
      rank(x.ndim - 2),
      batch(x[0]),
      groups(param.groups) {
  if (rank < 1 || rank > 3) {
    fail<UnsupportedError>("a convolution takes 1 to 3 spatial axes, got an input of shape ", x);
  }
  GRAFT_CHECK(groups >= 1, "a convolution needs at least one group, got ", groups);
  group_inputs = x[channel_axis(format, x.ndim)] / groups;
  group_outputs = y[channel_axis(format, y.ndim)] / groups;
  for (int i = 0; i < rank; ++i) {
    const int64_t kernel = filter[filter_format == FilterFormat::OIHW ? i + 2 : i];
    const int64_t input = x[spatial_axis(format, i)];
    const WindowAxis window =
        window_axis(i, rank, kernel, param.strides, param.dilations, param.pads);
    axes[3 - rank + i] = {window.resolved(param.padding, input), input, y[spatial_axis(format, i)]};
  }
}

ImageStrides ConvGeometry::x_strides() const {
  return image_strides(format, input_channels(), input_pixels());
}

ImageStrides ConvGeometry::y_strides() const {
  return image_strides(format, output_channels(), output_pixels());
}

FilterStrides ConvGeometry::filter_strides() const {
  if (filter_format == FilterFormat::OIHW) {
    return {.output = group_inputs * taps(), .input = taps(), .tap = 1};
  }
  return {.output = 1, .input = output_channels(), .tap = group_inputs * output_channels()};
}

double ConvGeometry::flops() const {
  return 2 * static_cast<double>(batch * output_pixels() * output_channels()) *
         static_cast<double>(group_inputs * taps());
}

}  // namespace graft::dnn
