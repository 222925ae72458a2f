#include "graft/dnn/claim.h"
#include "graft/dnn/element.h"
#include "graft/dnn/error.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/reduce.h"
#include "graft/dnn/simd/reduce.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

AroundAxis around_axis(const ArgReduce::Param& param, const Problem& problem) {
  return {problem.inputs[0], normalize_axis(param.axis, problem.inputs[0].ndim)};
}

template <class T>
bool beats(T a, T b, bool largest) {
  if (std::isnan(a) || std::isnan(b)) return !std::isnan(b);
  return largest ? a > b : a < b;
}

// The index for the `i`th output.
template <class T>
int64_t find_winner(const ArgReduce::Param& param, const AroundAxis& split, const void* input,
                    int64_t i) {
  const T* first =
      static_cast<const T*>(input) + i / split.inner * split.size * split.inner + i % split.inner;
  int64_t winner = 0;
  for (int64_t k = 1; k < split.size; ++k) {
    const auto best = convert<Widest<T>>(first[winner * split.inner]);
    const auto x = convert<Widest<T>>(first[k * split.inner]);
    if (param.last_on_ties ? !beats(best, x, param.largest) : beats(x, best, param.largest))
      winner = k;
  }
  return winner;
}

// A kernel whose threads call `fill(args, begin, end)` for ranges of the output.
template <class Fill>
Kernel over_outputs(const Problem& problem, const Fill& fill) {
  const auto work = static_cast<int64_t>(problem.inputs[0].total_nr_elems());
  const auto count = static_cast<int64_t>(problem.outputs[0].total_nr_elems());
  return {.run = [=, threads = threads_for(problem.threads, work)](const KernelArgs& args) {
    parallel_ranges(threads, count,
                    [&](int64_t begin, int64_t end, int) { fill(args, begin, end); });
  }};
}

Kernel bind_reference(const ArgReduce::Param& param, const Problem& problem) {
  const TensorLayout& input = problem.inputs[0];
  const AroundAxis split = around_axis(param, problem);
  GRAFT_CHECK(split.size > 0, "expected elements to choose from, but axis ", param.axis, " of ",
              input.shape(), " is empty");
  auto* find = visit_dtype(input.dtype, []<class T>() { return &find_winner<T>; });
  return over_outputs(problem, [=](const KernelArgs& args, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      args.output<int64_t>(0)[i] = find(param, split, args.inputs[0], i);
    }
  });
}

Priority arg_simd_priority(const ArgReduce::Param& param, const Problem& problem) {
  const TensorLayout& input = problem.inputs[0];
  const bool applies =
      input.dtype == DType::Float32 && around_axis(param, problem).size <= INT32_MAX;
  return priority_if(applies, Priority::Normal);
}

Kernel bind_simd(const ArgReduce::Param& param, const Problem& problem) {
  const AroundAxis split = around_axis(param, problem);
  const simd::ArgReducer find = simd::reducers().arg;
  return over_outputs(problem, [=](const KernelArgs& args, int64_t begin, int64_t end) {
    const auto* input = args.input<float>(0);
    auto* indices = args.output<int64_t>(0);
    if (split.inner == 1) {
      return find.each_row({input + begin * split.size, end - begin, split.size, split.size},
                           param.largest, param.last_on_ties, indices + begin);
    }
    while (begin < end) {
      const int64_t column = begin % split.inner;
      const int64_t columns = std::min(split.inner - column, end - begin);
      find.each_column(
          {input + (begin - column) * split.size + column, split.size, columns, split.inner},
          param.largest, param.last_on_ties, indices + begin);
      begin += columns;
    }
  });
}

}  // namespace

std::span<const Algorithm<ArgReduce::Param>> ArgReduce::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind_reference},
      {"simd", arg_simd_priority, bind_simd},
  };
  return list;
}

}  // namespace graft::dnn
