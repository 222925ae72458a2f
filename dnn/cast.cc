#include "graft/dnn/cast.h"

#include "graft/dnn/element.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

using Param = Cast::Param;

// Converts `count` consecutive elements.
using ConvertRun = void (*)(const void* source, void* target, int64_t count);

ConvertRun converter(DType from, DType to) {
  return visit_dtype(from, [&]<class From>() {
    return visit_dtype(to, []<class To>() -> ConvertRun {
      return [](const void* source, void* target, int64_t count) {
        for (int64_t i = 0; i < count; ++i) {
          static_cast<To*>(target)[i] = convert<To>(static_cast<const From*>(source)[i]);
        }
      };
    });
  });
}

// Converts the run of `count` elements that starts at the `index`th.
auto run_converter(const Problem& problem) {
  const TensorLayout& from = problem.inputs[0];
  const TensorLayout& to = problem.outputs[0];
  return [=, run = converter(from.dtype, to.dtype)](const KernelArgs& args, int64_t index,
                                                    int64_t count) {
    const auto bytes_to = [&](const TensorLayout& layout) {
      return offset_of(layout, index) * static_cast<int64_t>(size_of(layout.dtype));
    };
    run(args.input<std::byte>(0) + bytes_to(from), args.output<std::byte>(0) + bytes_to(to), count);
  };
}

Kernel bind_reference(const Param& /*param*/, const Problem& problem) {
  const auto size = static_cast<int64_t>(problem.outputs[0].total_nr_elems());
  return {.run = [size, convert_run = run_converter(problem)](const KernelArgs& args) {
    for (int64_t i = 0; i < size; ++i) convert_run(args, i, 1);
  }};
}

Priority contiguous_priority(const Param& /*param*/, const Problem& problem) {
  const bool applies = problem.inputs[0].is_contiguous() && problem.outputs[0].is_contiguous();
  return applies ? Priority::Normal : Priority::NotApplicable;
}

Kernel bind_contiguous(const Param& /*param*/, const Problem& problem) {
  const auto size = static_cast<int64_t>(problem.outputs[0].total_nr_elems());
  const int threads = threads_for(problem.threads, size);
  return {.run = [=, convert_run = run_converter(problem)](const KernelArgs& args) {
    parallel_ranges(threads, size, [&](int64_t begin, int64_t end, int /*piece*/) {
      convert_run(args, begin, end - begin);
    });
  }};
}

}  // namespace

std::span<const Algorithm<Param>> Cast::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", [](const Param&, const Problem&) { return Priority::Reference; },
       bind_reference},
      {"contiguous", contiguous_priority, bind_contiguous},
  };
  return list;
}

}  // namespace graft::dnn
