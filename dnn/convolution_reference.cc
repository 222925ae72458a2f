#include "graft/dnn/convolution_reference.h"

#include "graft/dnn/convolution_geometry.h"
#include "graft/dnn/reference_product.h"

namespace graft::dnn {
namespace {

using Position = std::array<int64_t, 3>;

// The position of the `index`th element of a box whose sides are the `size` of each axis.
Position position_of(const ConvGeometry& g, int64_t ConvAxis::* size, int64_t index) {
  const int64_t width = g.width().*size;
  const int64_t height = g.height().*size;
  return {index / width / height, index / width % height, index % width};
}

// The input pixel that a tap reads for an output pixel, or -1 for padding.
int64_t source_pixel(const ConvGeometry& g, const Position& output, const Position& tap) {
  int64_t pixel = 0;
  for (size_t i = 0; i < g.axes.size(); ++i) {
    const int64_t source = g.axes[i].source(output[i], tap[i]);
    if (!g.axes[i].contains(source)) return -1;
    pixel = pixel * g.axes[i].input + source;
  }
  return pixel;
}

// Calls `visit(tap, output pixel)` for each tap that reads an input pixel, in the order of the
// taps. With strides few do, so each axis is settled before the next is looked at.
template <size_t index = 0, class Visit>
void for_each_reader(const ConvGeometry& g, const Position& input, const Visit& visit,
                     int64_t tap = 0, int64_t pixel = 0) {
  if constexpr (index == std::tuple_size_v<Position>) {
    visit(tap, pixel);
  } else {
    const ConvAxis& axis = g.axes[index];
    for (int64_t k = 0; k < axis.kernel; ++k) {
      const int64_t distance = input[index] - axis.source(0, k);
      if (distance < 0 || distance % axis.stride != 0 || distance / axis.stride >= axis.output) {
        continue;
      }
      for_each_reader<index + 1>(g, input, visit, tap * axis.kernel + k,
                                 pixel * axis.output + distance / axis.stride);
    }
  }
}

// Copies the window of one output pixel to `patch`: group after group, each in the filter's order.
template <class T>
void gather_patch(const ConvGeometry& g, const T* image, int64_t pixel, T* patch) {
  const ImageStrides x = g.x_strides();
  const bool taps_last = g.filter_format == FilterFormat::OIHW;
  const int64_t taps = g.taps();
  const Position output = position_of(g, &ConvAxis::output, pixel);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t source = source_pixel(g, output, position_of(g, &ConvAxis::kernel, tap));
    for (int64_t group = 0; group < g.groups; ++group) {
      T* window = patch + group * g.group_inputs * taps;
      for (int64_t i = 0; i < g.group_inputs; ++i) {
        const int64_t channel = group * g.group_inputs + i;
        window[taps_last ? i * taps + tap : tap * g.group_inputs + i] =
            source < 0 ? 0 : image[source * x.pixel + channel * x.channel];
      }
    }
  }
}

template <class T>
Kernel forward(const ConvGeometry& g, const Epilogue& epilogue, const Problem& problem) {
  const int64_t depth = g.group_inputs * g.taps();
  const auto compute = [=, w = g.filter_strides(), y = g.y_strides()](
                           const KernelArgs& args, int64_t row, std::span<double> sums, T* patch) {
    const int64_t image = row / g.output_pixels();
    const int64_t pixel = row % g.output_pixels();
    gather_patch(g, args.input<T>(0) + image * g.x_strides().image, pixel, patch);
    for (int64_t group = 0; group < g.groups && depth > 0; ++group) {
      const int64_t first = group * g.group_outputs;
      add_product<double, T>(
          sums.subspan(first, g.group_outputs), {patch + group * depth, depth, 1},
          {args.input<T>(1) + first * w.output, std::min(w.input, w.tap), w.output});
    }
    for (int64_t channel = 0; channel < std::ssize(sums); ++channel) {
      store_result<T>(epilogue, args, sums[channel], channel,
                      image * y.image + pixel * y.pixel + channel * y.channel);
    }
  };
  return row_by_row<T>(problem, g.flops(), g.batch * g.output_pixels(), g.output_channels(),
                       g.groups * depth, compute);
}

template <class T>
Kernel backward_data(const ConvGeometry& g, const Epilogue& epilogue, const Problem& problem) {
  const auto compute = [=, w = g.filter_strides(), x = g.x_strides(), y = g.y_strides()](
                           const KernelArgs& args, int64_t row, std::span<double> sums, T*) {
    const int64_t image = row / g.input_pixels();
    const int64_t pixel = row % g.input_pixels();
    const Position input = position_of(g, &ConvAxis::input, pixel);
    const auto add_tap = [&](int64_t tap, int64_t target) {
      const T* gradient = args.input<T>(1) + image * y.image + target * y.pixel;
      for (int64_t group = 0; group < g.groups; ++group) {
        const int64_t first = group * g.group_outputs;
        add_product<double, T>(
            sums.subspan(group * g.group_inputs, g.group_inputs),
            {gradient + first * y.channel, g.group_outputs, y.channel},
            {args.input<T>(0) + first * w.output + tap * w.tap, w.output, w.input});
      }
    };
    if (g.group_outputs > 0 && g.taps() > 0) for_each_reader(g, input, add_tap);
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      store_result<T>(epilogue, args, sums[i], i,
                      image * x.image + pixel * x.pixel + i * x.channel);
    }
  };
  return row_by_row<T>(problem, g.flops(), g.batch * g.input_pixels(), g.input_channels(), 0,
                       compute);
}

// A row is one tap of one input channel, and its columns are the output channels of that group.
template <class T>
Kernel backward_filter(const ConvGeometry& g, const Problem& problem) {
  const auto compute = [=, w = g.filter_strides(), x = g.x_strides(), y = g.y_strides()](
                           const KernelArgs& args, int64_t row, std::span<double> sums, T* line) {
    const int64_t channel = row / g.taps();
    const int64_t tap = row % g.taps();
    const int64_t first = channel / g.group_inputs * g.group_outputs;
    const Position offset = position_of(g, &ConvAxis::kernel, tap);
    const int64_t width = g.width().output;
    for (int64_t image = 0; image < g.batch; ++image) {
      for (int64_t pixel = 0; pixel < g.output_pixels(); pixel += width) {
        for (Position output = position_of(g, &ConvAxis::output, pixel); output[2] < width;
             ++output[2]) {
          const int64_t source = source_pixel(g, output, offset);
          const int64_t index = image * x.image + channel * x.channel + source * x.pixel;
          line[output[2]] = source < 0 ? 0 : args.input<T>(0)[index];
        }
        const T* gradient = args.input<T>(1) + image * y.image + first * y.channel;
        add_product<double, T>(sums, {line, width, 1},
                               {gradient + pixel * y.pixel, y.pixel, y.channel});
      }
    }
    T* result = args.output<T>(0) + channel % g.group_inputs * w.input + tap * w.tap;
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      result[(first + i) * w.output] = static_cast<T>(sums[i]);
    }
  };
  return row_by_row<T>(problem, g.flops(), g.input_channels() * g.taps(), g.group_outputs,
                       g.width().output, compute);
}

}  // namespace

Kernel bind_reference_convolution(const ConvBias::Param& param, const Problem& problem) {
  const auto bind = problem.has_only(DType::Float32) ? forward<float> : forward<double>;
  return bind(ConvGeometry::of_forward(param, problem), param.epilogue, problem);
}

Kernel bind_reference_backward_data(const Convolution::Param& param, const Problem& problem) {
  return bind_reference_transposed({param}, problem);
}

Kernel bind_reference_transposed(const ConvBias::Param& param, const Problem& problem) {
  const auto bind = problem.has_only(DType::Float32) ? backward_data<float> : backward_data<double>;
  return bind(ConvGeometry::of_backward_data(param.conv, problem), param.epilogue, problem);
}

Kernel bind_reference_backward_filter(const Convolution::Param& param, const Problem& problem) {
  const auto bind =
      problem.has_only(DType::Float32) ? backward_filter<float> : backward_filter<double>;
  return bind(ConvGeometry::of_backward_filter(param, problem), problem);
}

}  // namespace graft::dnn
