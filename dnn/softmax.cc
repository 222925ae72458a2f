#include "graft/dnn/softmax.h"

#include <Eigen/Core>
#include <cmath>

#include "graft/dnn/index_range.h"
#include "graft/dnn/onednn/primitive.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/simd/softmax.h"
#include "graft/dnn/simd/transpose_floats.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

using FusedParam = SoftmaxTransposeReshape2d::Param;
using simd::softmax_tile;

// An exponential costs about as much as this many simple operations.
constexpr int64_t work_per_element = 4;

AroundAxis lines_of(const Softmax::Param& param, const Problem& problem) {
  const TensorLayout& x = problem.inputs[0];
  return {x, normalize_axis(param.axis, x.ndim)};
}

double flops_of(const AroundAxis& lines) { return 5.0 * static_cast<double>(lines.elements()); }

int useful_threads(const AroundAxis& lines, const Problem& problem) {
  return threads_for(problem.threads, work_per_element * lines.elements());
}

template <class T>
void softmax_line(const T* x, int64_t x_step, T* y, int64_t y_step, int64_t size, bool logarithm) {
  double maximum = x[0];
  for (int64_t i = 1; i < size; ++i) maximum = std::max<double>(maximum, x[i * x_step]);
  double sum = 0;
  for (int64_t i = 0; i < size; ++i) sum += std::exp(x[i * x_step] - maximum);
  for (int64_t i = 0; i < size; ++i) {
    const double shifted = x[i * x_step] - maximum;
    y[i * y_step] = static_cast<T>(logarithm ? shifted - std::log(sum) : std::exp(shifted) / sum);
  }
}

// With `transposed`, the output is [outer, inner, size].
Kernel reference_kernel(const AroundAxis& lines, DType dtype, bool logarithm, bool transposed) {
  return visit_real_type(dtype, [&]<class T>() {
    const auto run = [=](const KernelArgs& args) {
      for (int64_t line = 0; line < lines.outer * lines.inner; ++line) {
        const int64_t start = line / lines.inner * lines.size * lines.inner + line % lines.inner;
        softmax_line(args.input<T>(0) + start, lines.inner,
                     args.output<T>(0) + (transposed ? line * lines.size : start),
                     transposed ? 1 : lines.inner, lines.size, logarithm);
      }
    };
    return Kernel{.run = run, .flops = flops_of(lines)};
  });
}

Kernel bind_reference(const Softmax::Param& param, const Problem& problem) {
  return reference_kernel(lines_of(param, problem), problem.inputs[0].dtype, param.log, false);
}

Kernel bind_fused_reference(const FusedParam& /*param*/, const Problem& problem) {
  return reference_kernel({problem.inputs[0], 1}, problem.inputs[0].dtype, false, true);
}

// Calls `visit(image_offset, first_column, columns, piece)` for tiles of the inner axis.
template <class Visit>
void for_each_tile(const AroundAxis& lines, int threads, const Visit& visit) {
  const int64_t tiles = divide_up(lines.inner, softmax_tile);
  parallel_ranges(threads, lines.outer * tiles, [&](int64_t begin, int64_t end, int piece) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % tiles * softmax_tile;
      visit(task / tiles * lines.size * lines.inner, first,
            std::min(softmax_tile, lines.inner - first), piece);
    }
  });
}

using Run = std::function<void(const KernelArgs&)>;

Run along_columns(const AroundAxis& lines, int threads, bool logarithm) {
  return [=, softmax = simd::softmax_columns_function()](const KernelArgs& args) {
    for_each_tile(lines, threads, [&](int64_t image, int64_t first, int64_t columns, int) {
      softmax(args.input<float>(0) + image + first, lines.inner,
              args.output<float>(0) + image + first, lines.inner, lines.size, columns, logarithm);
    });
  };
}

Run along_rows(const AroundAxis& lines, int threads, bool logarithm) {
  return [=, softmax = simd::softmax_rows_function()](const KernelArgs& args) {
    parallel_ranges(threads, lines.outer, [&](int64_t begin, int64_t end, int /*piece*/) {
      softmax(args.input<float>(0) + begin * lines.size, args.output<float>(0) + begin * lines.size,
              end - begin, lines.size, logarithm);
    });
  };
}

// Rows shorter than this would leave most of a vector idle, so they are turned into columns.
constexpr int64_t short_softmax_row = 16;

Run along_short_rows(const AroundAxis& lines, int threads, bool logarithm) {
  return [=, size = lines.size, softmax = simd::softmax_columns_function(),
          transpose = simd::TransposeFloats()](const KernelArgs& args) {
    parallel_ranges(threads, lines.outer, [&](int64_t begin, int64_t end, int /*piece*/) {
      alignas(memory_alignment) float tile[short_softmax_row * softmax_tile];
      for (int64_t row = begin; row < end; row += softmax_tile) {
        const int64_t rows = std::min(softmax_tile, end - row);
        transpose(args.input<float>(0) + row * size, size, tile, softmax_tile, rows, size);
        softmax(tile, softmax_tile, tile, softmax_tile, size, rows, logarithm);
        transpose(tile, softmax_tile, args.output<float>(0) + row * size, size, size, rows);
      }
    });
  };
}

Kernel bind_softmax_simd(const Softmax::Param& param, const Problem& problem) {
  const AroundAxis lines = lines_of(param, problem);
  const bool is_short = lines.size < short_softmax_row && lines.outer >= short_softmax_row;
  const auto along = lines.inner > 1 ? along_columns : is_short ? along_short_rows : along_rows;
  return {.run = along(lines, useful_threads(lines, problem), param.log),
          .overwritable_inputs = {0},
          .flops = flops_of(lines)};
}

Kernel bind_onednn(const Softmax::Param& param, const Problem& problem) {
  const AroundAxis lines = lines_of(param, problem);
  const auto data = onednn::Descriptor::of(TensorShape{lines.outer, lines.size, lines.inner});
  const onednn::Primitive softmax(useful_threads(lines, problem), [&](const auto& request) {
    return dnnl_softmax_forward_primitive_desc_create(
        request.result, request.engine, dnnl_forward_inference,
        param.log ? dnnl_softmax_log : dnnl_softmax_accurate, data.get(), data.get(), 1,
        request.attr);
  });
  const auto run = [softmax](const KernelArgs& args) {
    softmax.run({{DNNL_ARG_SRC, args.inputs[0]}, {DNNL_ARG_DST, args.outputs[0]}}, args.workspace);
  };
  return {.run = run,
          .workspace_bytes = softmax.workspace_bytes(),
          .flops = flops_of(lines),
          .held_bytes = onednn::Primitive::held_bytes};
}

Kernel bind_fused_simd(const FusedParam& /*param*/, const Problem& problem) {
  const AroundAxis lines(problem.inputs[0], 1);
  if (lines.inner == 1) return bind_softmax_simd({.axis = 1}, problem);
  const int threads = useful_threads(lines, problem);
  const int64_t pitch = std::min(softmax_tile, lines.inner);
  const size_t tile_bytes = align_up(lines.size * pitch * sizeof(float));
  const auto run = [=, softmax = simd::softmax_columns_function(),
                    transpose = simd::TransposeFloats()](const KernelArgs& args) {
    for_each_tile(lines, threads, [&](int64_t image, int64_t first, int64_t columns, int piece) {
      auto* tile = reinterpret_cast<float*>(args.workspace + piece * tile_bytes);
      softmax(args.input<float>(0) + image + first, lines.inner, tile, pitch, lines.size, columns,
              false);
      transpose(tile, pitch, args.output<float>(0) + image + first * lines.size, lines.size,
                lines.size, columns);
    });
  };
  return {.run = run, .workspace_bytes = threads * tile_bytes, .flops = flops_of(lines)};
}

Kernel bind_fused_eigen(const FusedParam& /*param*/, const Problem& problem) {
  const AroundAxis lines(problem.inputs[0], 1);
  const auto run = [=, threads = useful_threads(lines, problem)](const KernelArgs& args) {
    for_each_tile(lines, threads, [&](int64_t image, int64_t first, int64_t columns, int) {
      for (int64_t pixel = first; pixel < first + columns; ++pixel) {
        Eigen::Map<Eigen::ArrayXf> y(args.output<float>(0) + image + pixel * lines.size,
                                     lines.size);
        y = Eigen::Map<const Eigen::ArrayXf, Eigen::Unaligned, Eigen::InnerStride<>>(
            args.input<float>(0) + image + pixel, lines.size, Eigen::InnerStride<>(lines.inner));
        y = (y - y.maxCoeff()).exp();
        y /= y.sum();
      }
    });
  };
  return {.run = run, .flops = flops_of(lines)};
}

}  // namespace

std::span<const Algorithm<Softmax::Param>> Softmax::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_on_reals, bind_reference},
      {"onednn", on_float32<Priority::Low>, bind_onednn},
      {"simd", on_float32<Priority::Normal>, bind_softmax_simd},
  };
  return list;
}

std::span<const Algorithm<FusedParam>> SoftmaxTransposeReshape2d::algorithms() {
  static constexpr Algorithm<FusedParam> list[] = {
      {"reference", reference_on_reals, bind_fused_reference},
      {"eigen", on_float32<Priority::Low>, bind_fused_eigen},
      {"simd", on_float32<Priority::Normal>, bind_fused_simd},
  };
  return list;
}

}  // namespace graft::dnn
