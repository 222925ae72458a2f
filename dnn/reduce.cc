#include "graft/dnn/reduce.h"

#include "graft/dnn/claim.h"
#include "graft/dnn/element.h"
#include "graft/dnn/index_range.h"
#include "graft/dnn/loop_nest.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/simd/reduce.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// The input's axes, merged into groups that are kept and reduced by turns.
LoopNest groups_of(const Problem& problem) {
  const TensorLayout& input = problem.inputs[0];
  TensorLayout marks = input;  // Zero strides mark the reduced axes, also of an empty tensor.
  int64_t step = 1;
  for (int axis = input.ndim - 1; axis >= 0; --axis) {
    marks.stride[axis] = problem.outputs[0][axis] == 1 ? 0 : step;
    step *= problem.outputs[0][axis];
  }
  return collapse(std::array{input, marks});
}

bool is_reduced(const Loop& group) { return group.stride[1] == 0; }

template <class T>
Widest<T> identity(Reduce::Mode mode) {
  using Limits = std::numeric_limits<T>;
  if (mode == Reduce::Mode::Max)
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  if (mode == Reduce::Mode::Min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return mode == Reduce::Mode::Product ? 1 : 0;
}

template <class W>
W accumulate(Reduce::Mode mode, W total, W x) {
  if (mode == Reduce::Mode::Max) return maximum(total, x);
  if (mode == Reduce::Mode::Min) return minimum(total, x);
  if (mode == Reduce::Mode::Product) return wrapping_multiply(total, x);
  return wrapping_add(total, mode == Reduce::Mode::SumSquare ? wrapping_multiply(x, x) : x);
}

// Reduces the elements that `outer` and `inner` reach from `source`.
template <class T>
void reduce_one(Reduce::Mode mode, const LoopNest& outer, const Loop& inner,
                const std::byte* source, std::byte* result) {
  using W = Widest<T>;
  W total = identity<T>(mode);
  const int64_t nr_runs = nr_steps(outer);
  for_each_step(outer, 0, inner.size > 0 ? nr_runs : 0, [&](const Offsets& at, const LoopIndices&) {
    for (int64_t i = 0; i < inner.size; ++i) {
      total = accumulate<W>(mode, total,
                            *reinterpret_cast<const T*>(source + at[0] + i * inner.stride[0]));
    }
  });
  const int64_t count = nr_runs * inner.size;
  if (mode == Reduce::Mode::Mean && (count > 0 || std::is_floating_point_v<T>)) {
    total = static_cast<W>(total / static_cast<W>(count));
  }
  *reinterpret_cast<T*>(result) = static_cast<T>(total);
}

Priority reference_priority(const Reduce::Param& param, const Problem& problem) {
  const DType dtype = problem.inputs[0].dtype;
  const bool compares = param.mode == Reduce::Mode::Max || param.mode == Reduce::Mode::Min;
  const bool applies = !is_half(dtype) && (dtype != DType::Bool || compares);
  return priority_if(applies, Priority::Reference);
}

Kernel bind_reference(const Reduce::Param& param, const Problem& problem) {
  LoopNest kept;
  LoopNest reduced;
  for (const Loop& group : groups_of(problem))
    (is_reduced(group) ? reduced : kept).push_back(group);
  const Loop inner = take_innermost(reduced);
  auto* reduce = visit_dtype(problem.inputs[0].dtype, []<class T>() {
    return &reduce_one<std::conditional_t<is_half(dtype_of<T>), float, T>>;
  });
  const auto size = static_cast<int64_t>(problem.inputs[0].total_nr_elems());
  const int threads = threads_for(problem.threads, 4 * size);
  const auto run = [=, mode = param.mode](const KernelArgs& args) {
    parallel_ranges(threads, nr_steps(kept), [&](int64_t begin, int64_t end, int /*piece*/) {
      for_each_step(kept, begin, end, [&](const Offsets& at, const LoopIndices&) {
        // An empty input has no address to count from.
        reduce(mode, reduced, inner, args.input<std::byte>(0) + (size > 0 ? at[0] : 0),
               args.output<std::byte>(0) + at[1]);
      });
    });
  };
  return {.run = run, .flops = static_cast<double>(size)};
}

// Reduces [outer, size, inner] to [outer, parts, inner].
struct Pass : AroundAxis {
  int64_t parts = 1;
  int threads = 1;
  simd::Reducer reducer;
  float divisor = 1;

  int64_t nr_results() const { return outer * parts * inner; }

  void run(const float* source, float* results) const {
    if (inner == 1 && parts == 1) {
      parallel_ranges(threads, outer, [&](int64_t begin, int64_t end, int /*piece*/) {
        reducer.each_row({source + begin * size, end - begin, size, size}, divisor,
                         results + begin);
      });
      return;
    }
    const int64_t nr_strips = divide_up(inner, simd::max_reduced_columns);
    parallel_ranges(threads, outer * parts * nr_strips, [&](int64_t begin, int64_t end, int) {
      int64_t block = begin / nr_strips;
      int64_t strip = begin % nr_strips;
      for (int64_t task = begin; task < end; ++task) {
        run_strip(source, results, block, strip * simd::max_reduced_columns);
        if (++strip == nr_strips) {
          strip = 0;
          ++block;
        }
      }
    });
  }

  // `block` counts through [outer, parts].
  void run_strip(const float* source, float* results, int64_t block, int64_t column) const {
    const auto first_row = [&](int64_t i) { return parts == 1 ? i * size : i * size / parts; };
    const int64_t rows = first_row(block + 1) - first_row(block);
    source += first_row(block) * inner + column;
    results += block * inner + column;
    if (inner == 1) return reducer.each_row({source, 1, rows, rows}, divisor, results);
    const int64_t columns = std::min(simd::max_reduced_columns, inner - column);
    reducer.each_column({source, rows, columns, inner}, divisor, results);
  }
};

simd::Reducer reducer_for(Reduce::Mode mode, bool is_first_pass) {
  const simd::Reducers all = simd::reducers();
  if (mode == Reduce::Mode::Max) return all.max;
  if (mode == Reduce::Mode::Min) return all.min;
  if (mode == Reduce::Mode::Product) return all.product;
  return mode == Reduce::Mode::SumSquare && is_first_pass ? all.sum_square : all.sum;
}

// One pass for each reduced group, the largest first, since that leaves the least for the others.
std::vector<Pass> plan_passes(Reduce::Mode mode, const Problem& problem) {
  TensorShape shape;
  TensorShape pending;  // 1 where a group is kept or done.
  LoopNest groups = groups_of(problem);
  if (std::ranges::none_of(groups, is_reduced)) groups.insert(groups.begin(), Loop{});
  for (const Loop& group : groups) {
    shape.push_back(group.size);
    pending.push_back(is_reduced(group) ? group.size : 1);
  }
  std::vector<Pass> passes;
  do {
    const auto axis = std::ranges::max_element(pending) - pending.begin();
    Pass pass{AroundAxis(shape, static_cast<int>(axis))};
    pass.threads = threads_for(problem.threads, pass.elements());
    // With too few results to share out, each thread takes a part of the reduced axis.
    const bool uneven = pass.outer < 4 * pass.threads && pass.outer % pass.threads != 0;
    if (uneven && pass.size >= 16 * pass.threads) pass.parts = pass.threads;
    pass.reducer = reducer_for(mode, passes.empty());
    shape[axis] = pending[axis] = pass.parts;
    passes.push_back(pass);
  } while (pending.total_nr_elems() > 1);
  if (mode == Reduce::Mode::Mean) {
    const size_t count = problem.inputs[0].total_nr_elems() / problem.outputs[0].total_nr_elems();
    passes.back().divisor = static_cast<float>(count);
  }
  return passes;
}

Kernel bind_simd(const Reduce::Param& param, const Problem& problem) {
  std::vector<Pass> passes = plan_passes(param.mode, problem);
  Kernel kernel{.flops = static_cast<double>(problem.inputs[0].total_nr_elems())};
  for (size_t i = 0; i + 1 < passes.size(); ++i) {
    kernel.workspace_bytes += passes[i].nr_results() * sizeof(float);
  }
  kernel.run = [passes = std::move(passes)](const KernelArgs& args) {
    const auto* source = args.input<float>(0);
    auto* partial = reinterpret_cast<float*>(args.workspace);
    for (size_t i = 0; i + 1 < passes.size(); ++i) {
      passes[i].run(source, partial);
      source = partial;
      partial += passes[i].nr_results();
    }
    passes.back().run(source, args.output<float>(0));
  };
  return kernel;
}

}  // namespace

std::span<const Algorithm<Reduce::Param>> Reduce::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_priority, bind_reference},
      {"simd", on_float32<Priority::Normal>, bind_simd},
  };
  return list;
}

}  // namespace graft::dnn
