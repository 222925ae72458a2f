#include "graft/dnn/add_update.h"

#include <cmath>

#include "graft/dnn/claim.h"
#include "graft/dnn/element.h"
#include "graft/dnn/error.h"
#include "graft/dnn/simd/add_update.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

template <class T>
T updated(const AddUpdate::Param& param, T old, T delta) {
  if constexpr (std::is_integral_v<T>) {
    const auto wide = [](auto value) { return static_cast<uint64_t>(convert<int64_t>(value)); };
    return static_cast<T>(wide(param.alpha) * wide(old) + wide(param.beta) * wide(delta) +
                          wide(param.bias));
  } else {
    const double kept = param.alpha == 0 ? 0 : param.alpha * convert<double>(old);
    return convert<T>(kept + param.beta * convert<double>(delta) + param.bias);
  }
}

Kernel bind_update_reference(const AddUpdate::Param& param, const Problem& problem) {
  const TensorLayout& layout = problem.outputs[0];
  for (const float constant : {param.alpha, param.beta, param.bias}) {
    GRAFT_CHECK(is_floating(layout.dtype) || std::trunc(constant) == constant,
                "expected whole constants for ", layout.dtype, ", got ", constant);
  }
  return visit_dtype(layout.dtype, [&]<class T>() {
    return Kernel{[param, size = layout.total_nr_elems()](const KernelArgs& args) {
      for (size_t i = 0; i < size; ++i) {
        args.output<T>(0)[i] = updated(param, args.input<T>(0)[i], args.input<T>(1)[i]);
      }
    }};
  });
}

Kernel bind_update_simd(const AddUpdate::Param& param, const Problem& problem) {
  const auto size = static_cast<int64_t>(problem.outputs[0].total_nr_elems());
  const simd::AddUpdateFunction update = simd::add_update_function();
  return {[=, threads = threads_for(problem.threads, size)](const KernelArgs& args) {
    parallel_ranges(threads, size, [&](int64_t begin, int64_t end, int /*piece*/) {
      update(param.alpha, param.beta, param.bias, args.input<float>(0) + begin,
             args.input<float>(1) + begin, args.output<float>(0) + begin, end - begin);
    });
  }};
}

}  // namespace

std::span<const Algorithm<AddUpdate::Param>> AddUpdate::algorithms() {
  static constexpr Algorithm<Param> all[] = {
      {"reference", [](const Param&, const Problem&) { return Priority::Reference; },
       bind_update_reference},
      {"simd",
       [](const Param&, const Problem& problem) {
         return priority_if(problem.has_only(DType::Float32), Priority::Normal);
       },
       bind_update_simd},
  };
  return all;
}

}  // namespace graft::dnn
