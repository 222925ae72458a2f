#include "graft/dnn/cumulate.h"

#include "graft/dnn/element.h"
#include "graft/dnn/index_range.h"
#include "graft/dnn/plain_type.h"
#include "graft/dnn/range.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// Neighbouring lines advance together, so that memory is read in runs.
constexpr int64_t tile = 64;

template <class T>
void cumulate_tile(CumulateOptions options, const AroundAxis& lines, int64_t width, const T* x,
                   T* y) {
  Widest<T> totals[tile];
  std::fill_n(totals, width, options.product);
  for (int64_t step = 0; step < lines.size; ++step) {
    const int64_t row = (options.reverse ? lines.size - 1 - step : step) * lines.inner;
    for (int64_t i = 0; i < width; ++i) {
      const Widest<T> before = totals[i];
      const auto term = convert<Widest<T>>(x[row + i]);
      totals[i] = options.product ? wrapping_multiply(before, term) : wrapping_add(before, term);
      y[row + i] = static_cast<T>(options.exclusive ? before : totals[i]);
    }
  }
}

Kernel bind_cumulate(const Cumulate::Param& param, const Problem& problem) {
  const TensorLayout& x = problem.inputs[0];
  const AroundAxis lines(x, normalize_axis(param.axis, x.ndim));
  const int threads = threads_for(problem.threads, lines.elements());
  const int64_t tiles = divide_up(lines.inner, tile);
  return visit_plain_type(x.dtype, [&]<class T>() {
    return Kernel{.run = [=](const KernelArgs& args) {
      parallel_ranges(threads, lines.outer * tiles, [&](int64_t begin, int64_t end, int) {
        for (int64_t task = begin; task < end; ++task) {
          const int64_t column = task % tiles * tile;
          const int64_t first = task / tiles * lines.size * lines.inner + column;
          cumulate_tile(param.options, lines, std::min(tile, lines.inner - column),
                        args.input<T>(0) + first, args.output<T>(0) + first);
        }
      });
    }};
  });
}

Kernel bind_range(const Range::Param& param, const Problem& problem) {
  return visit_plain_type(problem.outputs[0].dtype, [&]<class T>() {
    return Kernel{.run = [=, count = problem.outputs[0][0]](const KernelArgs& args) {
      T* y = args.output<T>(0);
      for (int64_t i = 0; i < count; ++i) {
        if constexpr (std::is_floating_point_v<T>) {
          y[i] = static_cast<T>(param.real_start + static_cast<double>(i) * param.real_step);
        } else {
          y[i] = static_cast<T>(
              wrapping_add(param.integer_start, wrapping_multiply(i, param.integer_step)));
        }
      }
    }};
  });
}

}  // namespace

std::span<const Algorithm<Cumulate::Param>> Cumulate::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_on_plain_types, bind_cumulate}};
  return list;
}

std::span<const Algorithm<Range::Param>> Range::algorithms() {
  static constexpr Algorithm<Param> list[] = {{"reference", reference_on_plain_types, bind_range}};
  return list;
}

}  // namespace graft::dnn
