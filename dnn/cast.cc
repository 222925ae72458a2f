#include "graft/dnn/cast.h"

#include "graft/dnn/claim.h"
#include "graft/dnn/element.h"
#include "graft/dnn/simd/cast.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

template <class From, class To>
void convert_each(const void* __restrict source, void* __restrict target, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<To*>(target)[i] = convert<To>(static_cast<const From*>(source)[i]);
  }
}

// Null for a type that has no vector conversions.
simd::FloatConversions::BothWays vector_conversions(DType dtype) {
  const simd::FloatConversions all = simd::float_conversions();
  switch (dtype) {
    case DType::Float16:
      return all.float16;
    case DType::BFloat16:
      return all.bfloat16;
    case DType::Bool:
      return all.boolean;
    case DType::Int8:
      return all.int8;
    case DType::Uint8:
      return all.uint8;
    case DType::Int32:
      return all.int32;
    default:
      return {};
  }
}

Kernel bind_reference(const Cast::Param& /*param*/, const Problem& problem) {
  const TensorLayout& from = problem.inputs[0];
  const TensorLayout& to = problem.outputs[0];
  return {.run = [=, run = reference_converter(from.dtype, to.dtype)](const KernelArgs& args) {
    const auto size = static_cast<int64_t>(to.total_nr_elems());
    for (int64_t i = 0; i < size; ++i) {
      run(args.input<std::byte>(0) + byte_offset_of(from, i),
          args.output<std::byte>(0) + byte_offset_of(to, i), 1);
    }
  }};
}

Priority contiguous_priority(const Cast::Param& /*param*/, const Problem& problem) {
  const bool applies = problem.inputs[0].is_contiguous() && problem.outputs[0].is_contiguous();
  return priority_if(applies, Priority::Normal);
}

Kernel bind_contiguous(const Cast::Param& /*param*/, const Problem& problem) {
  const auto size = static_cast<int64_t>(problem.outputs[0].total_nr_elems());
  const int threads = threads_for(problem.threads, size);
  const DType from = problem.inputs[0].dtype;
  const DType to = problem.outputs[0].dtype;
  return {.run = [=, run = fast_converter(from, to)](const KernelArgs& args) {
    parallel_ranges(threads, size, [&](int64_t begin, int64_t end, int /*piece*/) {
      run(args.input<std::byte>(0) + begin * size_of(from),
          args.output<std::byte>(0) + begin * size_of(to), end - begin);
    });
  }};
}

}  // namespace

ConvertRun reference_converter(DType from, DType to) {
  return visit_dtype(from, [&]<class From>() {
    return visit_dtype(to, []<class To>() -> ConvertRun { return convert_each<From, To>; });
  });
}

ConvertRun fast_converter(DType from, DType to) {
  ConvertRun vectorized = nullptr;
  if (from == DType::Float32) vectorized = vector_conversions(to).from_float;
  if (to == DType::Float32) vectorized = vector_conversions(from).to_float;
  return vectorized != nullptr ? vectorized : reference_converter(from, to);
}

std::span<const Algorithm<Cast::Param>> Cast::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", [](const Param&, const Problem&) { return Priority::Reference; },
       bind_reference},
      {"contiguous", contiguous_priority, bind_contiguous},
  };
  return list;
}

}  // namespace graft::dnn
