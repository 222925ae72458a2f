// A convolution's sizes and strides, in the one form that all its algorithms read.
#pragma once

#include <array>

#include "graft/dnn/convolution.h"
#include "graft/dnn/window.h"

namespace graft::dnn {

/// One spatial axis: the window, with its padding resolved, and the sizes on both sides of it.
struct ConvAxis : WindowAxis {
  int64_t input = 1;
  int64_t output = 1;

  /// The input position that `tap` reads for output `position`; outside [0, input) it is padding.
  int64_t source(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - pad_begin;
  }
  bool contains(int64_t position) const { return position >= 0 && position < input; }
};

/// Distances in elements. A pixel is a position on all the spatial axes, in row-major order.
struct ImageStrides {
  int64_t image;
  int64_t channel;
  int64_t pixel;
};

/// Distances in elements. `output` steps through the channels of all groups.
struct FilterStrides {
  int64_t output;
  int64_t input;
  int64_t tap;
};

/// x is the input of the forward convolution and y its output, whichever of the three is computed.
struct ConvGeometry {
  ConvGeometry(const Convolution::Param& param, const TensorShape& x, const TensorShape& filter,
               const TensorShape& y);

  static ConvGeometry of_forward(const ConvBias::Param& param, const Problem& problem) {
    return {param.conv, problem.inputs[0], problem.inputs[1], problem.outputs[0]};
  }
  static ConvGeometry of_backward_data(const Convolution::Param& param, const Problem& problem) {
    return {param, problem.outputs[0], problem.inputs[0], problem.inputs[1]};
  }
  static ConvGeometry of_backward_filter(const Convolution::Param& param, const Problem& problem) {
    return {param, problem.inputs[0], problem.outputs[0], problem.inputs[1]};
  }

  Format format;
  FilterFormat filter_format;
  /// The number of spatial axes.
  int rank;
  int64_t batch;
  int64_t groups;
  /// Channels in one group.
  int64_t group_inputs;
  int64_t group_outputs;
  /// Depth, height and width. With fewer spatial axes, the first ones have size 1.
  std::array<ConvAxis, 3> axes;

  const ConvAxis& height() const { return axes[1]; }
  const ConvAxis& width() const { return axes[2]; }
  int64_t input_channels() const { return groups * group_inputs; }
  int64_t output_channels() const { return groups * group_outputs; }
  int64_t input_pixels() const { return axes[0].input * axes[1].input * axes[2].input; }
  int64_t output_pixels() const { return axes[0].output * axes[1].output * axes[2].output; }
  int64_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }

  ImageStrides x_strides() const;
  ImageStrides y_strides() const;
  FilterStrides filter_strides() const;
  double flops() const;
};

}  // namespace graft::dnn
