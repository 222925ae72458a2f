#include "graft/dnn/quantized_elemwise.h"

#include "graft/dnn/channels_last.h"
#include "graft/dnn/claim.h"
#include "graft/dnn/simd/requantize.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

using PoolingParam = QuantizedPooling::Param;

Kernel bind_reference(const QuantizedElemwise::Param& param, const Problem& problem) {
  return {.run = [=, x = problem.inputs[0], last = problem.inputs.size() - 1,
                  residual = problem.inputs.back().dtype](const KernelArgs& args) {
    for (int64_t i = 0, count = x.product(0, x.ndim); i < count; ++i) {
      const auto steps = static_cast<float>(byte_at(args.inputs[0], i, x.dtype) - param.x_zero);
      param.output.store(steps * param.x_scale, args.inputs[last], residual, args.outputs[0], i);
    }
  }};
}

simd::ScaledBytes scaled(const QuantizedElemwise::Param& param, const uint8_t* values,
                         DType dtype) {
  return {values, dtype, static_cast<int32_t>(param.x_zero), param.x_scale};
}

Kernel bind_simd(const QuantizedElemwise::Param& param, const Problem& problem) {
  const auto count = static_cast<int64_t>(problem.inputs[0].total_nr_elems());
  const simd::Requantizer requantizer(param.output, problem.inputs.back().dtype);
  const auto run = [=, threads = threads_for(problem.threads, count),
                    dtype = problem.inputs[0].dtype,
                    write = simd::requantize_functions().bytes](const KernelArgs& args) {
    parallel_ranges(threads, count, [&](int64_t begin, int64_t end, int /*piece*/) {
      const char* residual = param.output.has_residual
                                 ? args.input<char>(1) + begin * size_of(requantizer.residual_dtype)
                                 : nullptr;
      write(requantizer, scaled(param, args.input<uint8_t>(0) + begin, dtype), end - begin,
            {args.output<char>(0) + begin * size_of(param.output.dtype), residual});
    });
  };
  Kernel kernel{.run = run, .overwritable_inputs = {0}};
  if (param.output.has_residual) kernel.overwritable_inputs.push_back(1);
  return kernel;
}

// Calls `visit(image, box, channels, output, first)` for each window, whose results begin at the
// element `first`.
template <class Visit>
Kernel for_each_window(const Pooling::Param& param, const Problem& problem, const Visit& visit) {
  const PoolingGeometry g(param, problem.inputs[0], problem.outputs[0]);
  const auto run = [=, threads = g.useful_threads(problem.threads)](const KernelArgs& args) {
    parallel_ranges(threads, g.images * g.output_rows(), [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        const uint8_t* image =
            args.input<uint8_t>(0) + row / g.output_rows() * g.input_pixels() * g.channels;
        const WindowBox rows = g.row_box(row % g.output_rows());
        for (int64_t column = 0; column < g.output_width(); ++column) {
          visit(image, g.box(rows, column), g.channels, args.output<char>(0),
                (row * g.output_width() + column) * g.channels);
        }
      }
    });
  };
  return {.run = run, .flops = g.taps(), .is_int8 = true, .held_bytes = g.held_bytes()};
}

Kernel bind_pooling_reference(const PoolingParam& param, const Problem& problem) {
  const auto average = [then = param.then, dtype = problem.inputs[0].dtype](
                           const uint8_t* image, const WindowBox& box, int64_t channels,
                           char* output, int64_t first) {
    for (int64_t c = 0; c < channels; ++c) {
      int64_t sum = 0;
      box.for_each(
          [&](int64_t pixel) { sum += byte_at(image, pixel * channels + c, dtype) - then.x_zero; });
      const float mean = static_cast<float>(sum) / static_cast<float>(box.divisor);
      then.output.store(mean * then.x_scale, nullptr, dtype, output, first + c);
    }
  };
  return for_each_window(param.pooling, problem, average);
}

Kernel bind_pooling_simd(const PoolingParam& param, const Problem& problem) {
  const DType dtype = problem.inputs[0].dtype;
  const auto average =
      [=, then = param.then, requantizer = simd::Requantizer(param.then.output, dtype),
       write = simd::requantize_functions().means](const uint8_t* image, const WindowBox& box,
                                                   int64_t channels, char* output, int64_t first) {
        write(requantizer, scaled(then, image, dtype), box, channels,
              {output + first * size_of(then.output.dtype)});
      };
  Pooling::Param nhwc = param.pooling;
  nhwc.format = Format::NHWC;
  const auto bind = [&](const Problem& moved) { return for_each_window(nhwc, moved, average); };
  return param.pooling.format == Format::NHWC ? bind(problem)
                                              : with_channels_last(problem, {0, 1}, bind);
}

}  // namespace

std::span<const Algorithm<QuantizedElemwise::Param>> QuantizedElemwise::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind_reference},
      {"simd", claim<Priority::Normal>, bind_simd},
  };
  return list;
}

std::span<const Algorithm<PoolingParam>> QuantizedPooling::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind_pooling_reference},
      {"simd", claim<Priority::Normal>, bind_pooling_simd},
  };
  return list;
}

}  // namespace graft::dnn
