#include "graft/dnn/layer_norm.h"

#include <cmath>

#include "graft/dnn/add_layer_norm.h"
#include "graft/dnn/element.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/simd/layer_norm.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

template <class T>
void normalize_row(const T* x, const T* addend, const T* scale, const T* bias, T* y, int64_t size,
                   float epsilon, bool centred) {
  double mean = 0;
  double variance = 0;
  for (int64_t i = 0; i < size; ++i) y[i] = addend != nullptr ? x[i] + addend[i] : x[i];
  for (int64_t i = 0; centred && i < size; ++i) mean += y[i];
  mean /= static_cast<double>(size);
  for (int64_t i = 0; i < size; ++i) variance += (y[i] - mean) * (y[i] - mean);
  const double deviation = std::sqrt(variance / static_cast<double>(size) + epsilon);
  for (int64_t i = 0; i < size; ++i) {
    y[i] = static_cast<T>((y[i] - mean) / deviation * (scale != nullptr ? scale[i] : 1) +
                          (bias != nullptr ? bias[i] : 0));
  }
}

// Finds the rows of a term, for each row of the output.
class TermRows {
 public:
  TermRows(const TensorLayout& term, const TensorShape& output)
      : rows_(term.broadcast_to(output)),
        pitch_(term.total_nr_elems() == output.total_nr_elems() ? output[output.ndim - 1] : 0) {
    --rows_.ndim;
  }

  int64_t operator[](int64_t row) const {
    return pitch_ > 0 ? row * pitch_ : offset_of(rows_, row);
  }

 private:
  TensorLayout rows_;
  int64_t pitch_;
};

// The first `terms` inputs, one or two, are added.
template <class T, class Normalize>
Kernel by_rows(const LayerNorm::Param& param, const Problem& problem, size_t terms,
               Normalize normalize) {
  const TensorLayout& output = problem.outputs[0];
  const AroundAxis rows(output, output.ndim - 1);
  const int threads = threads_for(problem.threads, 2 * rows.elements());
  const auto run = [=, count = problem.inputs.size(), first = TermRows(problem.inputs[0], output),
                    second = TermRows(problem.inputs[terms - 1], output)](const KernelArgs& args) {
    const T* scale = count > terms ? args.input<T>(terms) : nullptr;
    const T* bias = count > terms + 1 ? args.input<T>(terms + 1) : nullptr;
    parallel_ranges(threads, rows.outer, [&](int64_t begin, int64_t end, int /*piece*/) {
      for (int64_t row = begin; row < end; ++row) {
        normalize(args.input<T>(0) + first[row],
                  terms > 1 ? args.input<T>(1) + second[row] : nullptr, scale, bias,
                  args.output<T>(0) + row * rows.size, rows.size, param.epsilon, param.centred);
      }
    });
  };
  Kernel kernel{
      .run = run, .overwritable_inputs = {0}, .flops = 7.0 * static_cast<double>(rows.elements())};
  if (terms > 1) kernel.overwritable_inputs.push_back(1);
  return kernel;
}

template <size_t Terms>
Kernel bind_reference(const LayerNorm::Param& param, const Problem& problem) {
  return visit_real_type(problem.inputs[0].dtype, [&]<class T>() {
    return by_rows<T>(param, problem, Terms, normalize_row<T>);
  });
}

template <size_t Terms>
Kernel bind_simd(const LayerNorm::Param& param, const Problem& problem) {
  return by_rows<float>(param, problem, Terms, simd::layer_norm_function());
}

template <size_t Terms>
constexpr Algorithm<LayerNorm::Param> algorithms_of[] = {
    {"reference", reference_on_reals, bind_reference<Terms>},
    {"simd", on_float32<Priority::Normal>, bind_simd<Terms>},
};

}  // namespace

std::span<const Algorithm<LayerNorm::Param>> LayerNorm::algorithms() { return algorithms_of<1>; }

std::span<const Algorithm<AddLayerNorm::Param>> AddLayerNorm::algorithms() {
  return algorithms_of<2>;
}

}  // namespace graft::dnn
