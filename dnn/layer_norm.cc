#include "graft/dnn/layer_norm.h"

#include <cmath>

#include "graft/dnn/real_kernel.h"
#include "graft/dnn/simd/layer_norm.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

using Param = LayerNorm::Param;

template <class T>
void normalize_row(const T* x, const T* scale, const T* bias, T* y, int64_t size, float epsilon,
                   bool centred) {
  double mean = 0;
  double variance = 0;
  for (int64_t i = 0; centred && i < size; ++i) mean += x[i];
  mean /= static_cast<double>(size);
  for (int64_t i = 0; i < size; ++i) variance += (x[i] - mean) * (x[i] - mean);
  const double deviation = std::sqrt(variance / static_cast<double>(size) + epsilon);
  for (int64_t i = 0; i < size; ++i) {
    y[i] = static_cast<T>((x[i] - mean) / deviation * (scale != nullptr ? scale[i] : 1) +
                          (bias != nullptr ? bias[i] : 0));
  }
}

template <class T, class Normalize>
Kernel by_rows(const Param& param, const Problem& problem, Normalize normalize) {
  const AroundAxis rows(problem.inputs[0], problem.inputs[0].ndim - 1);
  const int threads = threads_for(problem.threads, 2 * rows.elements());
  const auto run = [=, count = problem.inputs.size()](const KernelArgs& args) {
    const T* scale = count > 1 ? args.input<T>(1) : nullptr;
    const T* bias = count > 2 ? args.input<T>(2) : nullptr;
    parallel_ranges(threads, rows.outer, [&](int64_t begin, int64_t end, int /*piece*/) {
      for (int64_t first = begin * rows.size; first < end * rows.size; first += rows.size) {
        normalize(args.input<T>(0) + first, scale, bias, args.output<T>(0) + first, rows.size,
                  param.epsilon, param.centred);
      }
    });
  };
  return {
      .run = run, .overwritable_inputs = {0}, .flops = 7.0 * static_cast<double>(rows.elements())};
}

Kernel bind_reference(const Param& param, const Problem& problem) {
  return visit_real_type(problem.inputs[0].dtype,
                         [&]<class T>() { return by_rows<T>(param, problem, normalize_row<T>); });
}

Kernel bind_simd(const Param& param, const Problem& problem) {
  return by_rows<float>(param, problem, simd::layer_norm_function());
}

}  // namespace

std::span<const Algorithm<Param>> LayerNorm::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_on_reals, bind_reference},
      {"simd", on_float32<Priority::Normal>, bind_simd},
  };
  return list;
}

}  // namespace graft::dnn
