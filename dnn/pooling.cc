#include "graft/dnn/pooling.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "graft/dnn/adjoints.h"
#include "graft/dnn/index_range.h"
#include "graft/dnn/pooling_geometry.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/requantization.h"
#include "graft/dnn/simd/pooling.h"
#include "graft/dnn/simd/transpose_floats.h"
#include "graft/dnn/thread_pool.h"
#include "graft/dnn/window.h"

namespace graft::dnn {
namespace {

bool is_real(DType dtype) { return dtype == DType::Float32 || dtype == DType::Float64; }

template <class Function>
Kernel visit_pooled_type(DType dtype, const Function& function) {
  if (dtype == DType::Int8) return function.template operator()<int8_t>();
  if (dtype == DType::Uint8) return function.template operator()<uint8_t>();
  return visit_real_type(dtype, function);
}

Kernel kernel_of(const PoolingGeometry& geometry, std::function<void(const KernelArgs&)> run,
                 size_t workspace_bytes = 0) {
  return {.run = std::move(run),
          .workspace_bytes = workspace_bytes,
          .flops = geometry.taps(),
          .held_bytes = geometry.held_bytes()};
}

// Calls `visit(box, input_offset, output_offset)` for each output element, where the input offset
// is that of the element's channel in the first pixel of its image.
template <class Visit>
void for_each_window(const PoolingGeometry& geometry, const Visit& visit) {
  int64_t output = 0;
  for (int64_t image = 0; image < geometry.images; ++image) {
    const int64_t input = image * geometry.input_pixels() * geometry.channels;
    for (int64_t row = 0; row < geometry.output_rows(); ++row) {
      const WindowBox rows = geometry.row_box(row);
      for (int64_t column = 0; column < geometry.output_width(); ++column) {
        const WindowBox box = geometry.box(rows, column);
        for (int64_t c = 0; c < geometry.channels; ++c) visit(box, input + c, output++);
      }
    }
  }
}

// The offset of the window's first NaN or else its first maximum, or -1 if it is empty.
template <class T>
int64_t find_maximum(const T* x, const WindowBox& box, int64_t offset, int64_t channels) {
  int64_t best = -1;
  box.for_each([&](int64_t pixel) {
    const int64_t tap = offset + pixel * channels;
    if (best < 0 || (!std::isnan(x[best]) && !(x[tap] <= x[best]))) best = tap;
  });
  return best;
}

template <class T>
void pool_reference(const PoolingGeometry& geometry, const T* x, T* y) {
  using Limits = std::numeric_limits<T>;
  constexpr T lowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  for_each_window(geometry, [&](const WindowBox& box, int64_t input, int64_t output) {
    if (geometry.is_max) {
      const int64_t best = find_maximum(x, box, input, geometry.channels);
      y[output] = best < 0 ? lowest : x[best];
    } else {
      double sum = 0;
      box.for_each([&](int64_t pixel) { sum += x[input + pixel * geometry.channels]; });
      y[output] = static_cast<T>(sum / box.divisor);
    }
  });
}

template <class T>
void pool_backward_reference(const PoolingGeometry& geometry, const T* dy, const T* x, T* dx) {
  std::fill_n(dx, geometry.images * geometry.input_pixels() * geometry.channels, T{0});
  for_each_window(geometry, [&](const WindowBox& box, int64_t input, int64_t output) {
    if (geometry.is_max) {
      const int64_t best = find_maximum(x, box, input, geometry.channels);
      if (best >= 0) dx[best] += dy[output];
    } else {
      const auto share = static_cast<T>(dy[output] / box.divisor);
      box.for_each([&](int64_t pixel) { dx[input + pixel * geometry.channels] += share; });
    }
  });
}

Kernel bind_reference(const Pooling::Param& param, const Problem& problem) {
  const PoolingGeometry geometry(param, problem.inputs[0], problem.outputs[0]);
  return visit_pooled_type(problem.inputs[0].dtype, [&]<class T>() {
    return kernel_of(geometry, [geometry](const KernelArgs& args) {
      pool_reference(geometry, args.input<T>(0), args.output<T>(0));
    });
  });
}

Kernel bind_backward_reference(const Pooling::Param& param, const Problem& problem) {
  const PoolingGeometry geometry(param, problem.outputs[0], problem.inputs[0]);
  return visit_real_type(problem.outputs[0].dtype, [&]<class T>() {
    return kernel_of(geometry, [geometry](const KernelArgs& args) {
      const T* x = geometry.is_max ? args.input<T>(1) : nullptr;
      pool_backward_reference(geometry, args.input<T>(0), x, args.output<T>(0));
    });
  });
}

Kernel bind_gather_reference(const Pooling::Param& param, const Problem& problem) {
  const PoolingGeometry geometry(param, problem.inputs[1], problem.outputs[0]);
  const size_t size = size_of(problem.outputs[0].dtype);
  return visit_pooled_type(problem.inputs[1].dtype, [&]<class T>() {
    return kernel_of(geometry, [geometry, size](const KernelArgs& args) {
      for_each_window(geometry, [&](const WindowBox& box, int64_t input, int64_t output) {
        const int64_t best = find_maximum(args.input<T>(1), box, input, geometry.channels);
        std::byte* target = args.output<std::byte>(0) + output * size;
        if (best < 0) {
          std::memset(target, 0, size);
        } else {
          std::memcpy(target, args.input<std::byte>(0) + best * size, size);
        }
      });
    });
  });
}

Kernel bind_channels(const Pooling::Param& param, const Problem& problem) {
  const PoolingGeometry geometry(param, problem.inputs[0], problem.outputs[0]);
  const int threads = geometry.useful_threads(problem.threads);
  const auto pool = simd::pool_channels_function(problem.inputs[0].dtype);
  return kernel_of(geometry, [=](const KernelArgs& args) {
    parallel_ranges(threads, geometry.images * geometry.output_rows(),
                    [&](int64_t begin, int64_t end, int /*piece*/) {
                      pool(geometry, args.inputs[0], args.outputs[0], begin, end);
                    });
  });
}

Kernel bind_planes(const Pooling::Param& param, const Problem& problem) {
  const PoolingGeometry geometry(param, problem.inputs[0], problem.outputs[0]);
  const int threads = geometry.useful_threads(problem.threads);
  const size_t scratch_bytes = align_up(simd::pool_planes_scratch(geometry) * sizeof(float));
  const auto run = [=, pool = simd::pool_planes_function()](const KernelArgs& args) {
    parallel_ranges(threads, geometry.images * geometry.output_rows(),
                    [&](int64_t begin, int64_t end, int piece) {
                      pool(geometry, args.input<float>(0), args.output<float>(0), begin, end,
                           reinterpret_cast<float*>(args.workspace + piece * scratch_bytes));
                    });
  };
  return kernel_of(geometry, run, threads * scratch_bytes);
}

// Windows overlap, so threads take whole images, or slices of channels where images are few.
Kernel bind_backward_channels(const Pooling::Param& param, const Problem& problem) {
  const PoolingGeometry geometry(param, problem.outputs[0], problem.inputs[0]);
  const int threads = geometry.useful_threads(problem.threads);
  const int64_t lines = divide_up(geometry.channels, line_floats);
  const int64_t slices = std::min(divide_up(threads, geometry.images), lines);
  return kernel_of(geometry, [=, spread = simd::pool_backward_function()](const KernelArgs& args) {
    const int64_t channels = geometry.channels;
    parallel_ranges(threads, geometry.images * slices, [&](int64_t begin, int64_t end, int) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task % slices * lines / slices * line_floats;
        const int64_t last = std::min((task % slices + 1) * lines / slices * line_floats, channels);
        const int64_t input = task / slices * geometry.input_pixels() * channels + first;
        const int64_t output = task / slices * geometry.output_pixels() * channels + first;
        spread(geometry, args.input<float>(0) + output,
               geometry.is_max ? args.input<float>(1) + input : nullptr,
               args.output<float>(0) + input, last - first, channels);
      }
    });
  });
}

// Turns a group of planes into the channels of one image, so that a vector spans the planes.
Kernel bind_backward_planes(const Pooling::Param& param, const Problem& problem) {
  const PoolingGeometry geometry(param, problem.outputs[0], problem.inputs[0]);
  const int threads = geometry.useful_threads(problem.threads);
  const int64_t group = std::min<int64_t>(16, geometry.images);
  const int64_t inputs = geometry.input_pixels();
  const int64_t outputs = geometry.output_pixels();
  const size_t scratch_bytes = align_up(group * (2 * inputs + outputs) * sizeof(float));
  const int64_t groups = divide_up(geometry.images, group);
  const auto run = [=, spread = simd::pool_backward_function(),
                    transpose = simd::TransposeFloats()](const KernelArgs& args) {
    parallel_ranges(threads, groups, [&](int64_t begin, int64_t end, int piece) {
      auto* x = reinterpret_cast<float*>(args.workspace + piece * scratch_bytes);
      float* dx = x + group * inputs;
      float* dy = dx + group * inputs;
      for (int64_t plane = begin * group; plane < end * group; plane += group) {
        const int64_t count = std::min(group, geometry.images - plane);
        transpose(args.input<float>(0) + plane * outputs, outputs, dy, count, count, outputs);
        if (geometry.is_max) {
          transpose(args.input<float>(1) + plane * inputs, inputs, x, count, count, inputs);
        }
        spread(geometry, dy, x, dx, count, count);
        transpose(dx, count, args.output<float>(0) + plane * inputs, inputs, inputs, count);
      }
    });
  };
  return kernel_of(geometry, run, std::min<int64_t>(threads, groups) * scratch_bytes);
}

bool has_planes(const Pooling::Param& param, const TensorLayout& x) {
  return param.format == Format::NCHW || x[x.ndim - 1] == 1;
}

Priority pooling_reference_priority(const Pooling::Param& param, const Problem& problem) {
  const DType dtype = problem.inputs[0].dtype;
  return priority_if(is_real(dtype) || (is_8_bit(dtype) && param.mode == PoolingMode::Max),
                     Priority::Reference);
}

Priority channels_priority(const Pooling::Param& param, const Problem& problem) {
  const DType dtype = problem.inputs[0].dtype;
  const bool typed = dtype == DType::Float32 || (is_8_bit(dtype) && param.mode == PoolingMode::Max);
  return priority_if(typed && !has_planes(param, problem.inputs[0]), Priority::Normal);
}

Priority planes_priority(const Pooling::Param& param, const Problem& problem) {
  const TensorLayout& x = problem.inputs[0];
  if (x.dtype != DType::Float32 || !has_planes(param, x)) return Priority::NotApplicable;
  // It lays the padding out in memory, and a vector's lanes lie a stride apart.
  const int last = x.ndim - 3;
  const WindowAxis window = param.axis(last);
  const int64_t width = x[spatial_axis(param.format, last)];
  const int64_t reach =
      std::max({window.extent(), window.stride, window.pad_begin, window.pad_end});
  return priority_if(reach <= width + 64, Priority::Normal);
}

}  // namespace

std::span<const Algorithm<Pooling::Param>> Pooling::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", pooling_reference_priority, bind_reference},
      {"channels", channels_priority, bind_channels},
      {"planes", planes_priority, bind_planes},
  };
  return list;
}

std::span<const Algorithm<PoolingBackward::Param>> PoolingBackward::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_on_reals, bind_backward_reference},
      {"channels",
       [](const Param& param, const Problem& problem) {
         return priority_if(
             problem.has_only(DType::Float32) && !has_planes(param, problem.outputs[0]),
             Priority::Normal);
       },
       bind_backward_channels},
      {"planes",
       [](const Param& param, const Problem& problem) {
         return priority_if(
             problem.has_only(DType::Float32) && has_planes(param, problem.outputs[0]),
             Priority::Normal);
       },
       bind_backward_planes},
  };
  return list;
}

std::span<const Algorithm<MaxPoolingGather::Param>> MaxPoolingGather::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference",
       [](const Param&, const Problem& problem) {
         const DType dtype = problem.inputs[1].dtype;
         return priority_if(is_real(dtype) || is_8_bit(dtype), Priority::Reference);
       },
       bind_gather_reference},
  };
  return list;
}

}  // namespace graft::dnn
