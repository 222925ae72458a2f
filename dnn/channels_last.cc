#include "graft/dnn/channels_last.h"

#include <numeric>

#include "graft/dnn/copy.h"
#include "graft/dnn/staging.h"

namespace graft::dnn {

Kernel with_channels_last(const Problem& problem, const std::vector<size_t>& images,
                          const std::function<Kernel(const Problem&)>& bind) {
  Problem moved = problem;
  std::vector<StagedOperand> staged;
  for (const size_t operand : images) {
    const bool is_input = operand < moved.inputs.size();
    TensorLayout& layout =
        is_input ? moved.inputs[operand] : moved.outputs[operand - moved.inputs.size()];
    std::vector<int64_t> order(layout.ndim);
    std::iota(order.begin() + 1, order.end(), 2);
    order.back() = 1;
    const TensorLayout strided = layout.permuted(order);
    layout = TensorLayout(strided.shape(), layout.dtype);
    const Problem copy{
        {is_input ? strided : layout}, {is_input ? layout : strided}, problem.threads};
    staged.push_back({operand, layout.bytes(), make_kernel<Copy>({}, copy)});
    std::erase(moved.lasting_inputs, operand);
  }
  return with_staging(bind(moved), problem, staged);
}

}  // namespace graft::dnn
