#include "graft/dnn/widening.h"

#include "graft/dnn/cast.h"
#include "graft/dnn/staging.h"

namespace graft::dnn {

Problem widened(const Problem& problem) {
  Problem wide = problem;
  for (auto* layouts : {&wide.inputs, &wide.outputs}) {
    for (TensorLayout& layout : *layouts) {
      if (is_half(layout.dtype)) layout = TensorLayout(layout.shape(), DType::Float32);
    }
  }
  wide.lasting_inputs.clear();
  return wide;
}

Kernel with_conversions(Kernel wide, const Problem& problem) {
  const size_t nr_inputs = problem.inputs.size();
  std::vector<StagedOperand> staged;
  for (size_t i = 0; i < nr_inputs + problem.outputs.size(); ++i) {
    const bool is_input = i < nr_inputs;
    const TensorLayout& narrow = is_input ? problem.inputs[i] : problem.outputs[i - nr_inputs];
    if (!is_half(narrow.dtype)) continue;
    const TensorLayout copy(narrow.shape(), DType::Float32);
    const Problem cast{{is_input ? narrow : copy}, {is_input ? copy : narrow}, problem.threads};
    staged.push_back({i, copy.bytes(), make_kernel<Cast>({}, cast)});
  }
  return with_staging(std::move(wide), problem, staged);
}

}  // namespace graft::dnn
