#include "graft/dnn/slice.h"

#include "graft/dnn/claim.h"
#include "graft/dnn/copy.h"
#include "graft/dnn/strided_copy.h"

namespace graft::dnn {
namespace {

template <bool IsReference>
Kernel bind(const SliceBackward::Param& param, const Problem& problem) {
  TensorLayout window = param.window;
  window.dtype = problem.outputs[0].dtype;
  const Kernel copy = make_kernel<Copy>({.output_offset = param.offset},
                                        {problem.inputs, {window}, problem.threads},
                                        {.reference_only = IsReference});
  return {.run = [copy_in = copy.run, bytes = problem.outputs[0].bytes(),
                  threads = problem.threads](const KernelArgs& args) {
    fill_with_zeros(args.output<std::byte>(0), bytes, threads);
    copy_in(args);
  }};
}

}  // namespace

std::span<const Algorithm<SliceBackward::Param>> SliceBackward::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind<true>},
      {"tiled", claim<Priority::Normal>, bind<false>},
  };
  return list;
}

}  // namespace graft::dnn
