#include "graft/dnn/copy.h"

#include <cstring>

#include "graft/dnn/claim.h"
#include "graft/dnn/element.h"
#include "graft/dnn/strided_copy.h"

namespace graft::dnn {
namespace {

// A kernel that calls `copy(source, target)` on the elements whose indices are all 0.
template <class Function>
Kernel at_offsets(const Copy::Param& param, const Problem& problem, Function copy) {
  const auto size = static_cast<int64_t>(size_of(problem.outputs[0].dtype));
  return {.run = [=, copy = std::move(copy)](const KernelArgs& args) {
    copy(args.input<std::byte>(0) + param.input_offset * size,
         args.output<std::byte>(0) + param.output_offset * size);
  }};
}

Kernel bind_reference(const Copy::Param& param, const Problem& problem) {
  const TensorLayout& from = problem.inputs[0];
  const TensorLayout& to = problem.outputs[0];
  return at_offsets(param, problem, [=](const std::byte* source, std::byte* target) {
    const auto count = static_cast<int64_t>(to.total_nr_elems());
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(target + byte_offset_of(to, i), source + byte_offset_of(from, i),
                  size_of(to.dtype));
    }
  });
}

Kernel bind_tiled(const Copy::Param& param, const Problem& problem) {
  return at_offsets(param, problem,
                    StridedCopy(problem.inputs[0], problem.outputs[0], problem.threads));
}

}  // namespace

std::span<const Algorithm<Copy::Param>> Copy::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind_reference},
      {"tiled", claim<Priority::Normal>, bind_tiled},
  };
  return list;
}

}  // namespace graft::dnn
