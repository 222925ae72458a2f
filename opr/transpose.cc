#include "graft/opr/transpose.h"

#include "graft/dnn/copy.h"
#include "graft/graph/registry.h"
#include "graft/opr/axes.h"

namespace graft::opr {
namespace {

TransposeParam normalized(TransposeParam param) {
  const auto rank = static_cast<int>(param.order.size());
  try {
    axis_set(param.order, rank);
  } catch (Error& error) {
    error.add_context(cat("Transpose: the order ", param.order, " is no permutation"));
    throw;
  }
  for (int64_t& axis : param.order) axis = normalize_axis(axis, rank);
  return param;
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Transpose);

Transpose::Transpose(const Param& param) : OperatorOf(normalized(param)) {}

SymbolVar Transpose::make(SymbolVar x, const std::vector<int64_t>& order,
                          const OperatorNodeConfig& config) {
  return insert({x}, {order}, config).output();
}

std::vector<TensorType> Transpose::infer(const Inference& inputs) const {
  const Shape input =
      inputs.shape(0).with_rank(static_cast<int>(param().order.size()), "the input");
  Shape shape;
  for (const int64_t axis : param().order) shape.push_back(input[axis]);
  return {{inputs.dtype(0), shape}};
}

Implementation Transpose::bind(const Binder& binder) const {
  dnn::Problem problem = binder.problem();
  problem.inputs = {binder.input(0).permuted(param().order)};
  if (problem.inputs[0].is_contiguous()) return View{};
  return binder.kernel<dnn::Copy>({}, problem);
}

std::optional<SymbolVar> Transpose::grad(const GradQuery& query) const {
  std::vector<int64_t> inverse(param().order.size());
  for (size_t i = 0; i < inverse.size(); ++i) inverse[param().order[i]] = static_cast<int64_t>(i);
  return make(query.output_grad(), inverse);
}

}  // namespace graft::opr
