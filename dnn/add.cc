#include "graft/dnn/add.h"

#include <Eigen/Core>

#include "graft/dnn/claim.h"
#include "graft/dnn/element.h"
#include "graft/dnn/simd/add.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

template <class T>
void add_reference(const T* a, const T* b, T m, T* sum, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sum[i] = wrapping_add(wrapping_add(a[i], b[i]), m);
}

template <class T>
void add_eigen(const T* a, const T* b, T m, T* sum, int64_t count) {
  using Array = Eigen::Array<T, Eigen::Dynamic, 1>;
  Eigen::Map<Array>(sum, count) =
      (Eigen::Map<const Array>(a, count) + Eigen::Map<const Array>(b, count)) + m;
}

template <class T>
Kernel bind(const Add::Param& param, const Problem& problem,
            void (*add)(const T*, const T*, T, T*, int64_t)) {
  const auto size = static_cast<int64_t>(problem.outputs[0].total_nr_elems());
  const int threads = threads_for(problem.threads, size);
  const auto run = [=, m = convert<T>(param.m)](const KernelArgs& args) {
    parallel_ranges(threads, size, [&](int64_t begin, int64_t end, int /*piece*/) {
      add(args.input<T>(0) + begin, args.input<T>(1) + begin, m, args.output<T>(0) + begin,
          end - begin);
    });
  };
  return {.run = run, .overwritable_inputs = {0, 1}, .flops = 2.0 * static_cast<double>(size)};
}

Kernel bind_reference(const Add::Param& param, const Problem& problem) {
  return visit_dtype(problem.outputs[0].dtype,
                     [&]<class T>() { return bind<T>(param, problem, add_reference<T>); });
}

Kernel bind_eigen(const Add::Param& param, const Problem& problem) {
  return problem.has_only(DType::Float32) ? bind<float>(param, problem, add_eigen<float>)
                                          : bind<double>(param, problem, add_eigen<double>);
}

Kernel bind_simd(const Add::Param& param, const Problem& problem) {
  return bind<float>(param, problem, simd::add_function());
}

Priority eigen_priority(const Add::Param& /*param*/, const Problem& problem) {
  const bool applies = problem.has_only(DType::Float32) || problem.has_only(DType::Float64);
  return priority_if(applies, Priority::Low);
}

}  // namespace

std::span<const Algorithm<Add::Param>> Add::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", [](const Param&, const Problem&) { return Priority::Reference; },
       bind_reference},
      {"eigen", eigen_priority, bind_eigen},
      {"simd", on_float32<Priority::Normal>, bind_simd},
  };
  return list;
}

}  // namespace graft::dnn
