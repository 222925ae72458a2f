#include "graft/opr/arg_reduce.h"

#include "graft/dnn/reduce.h"
#include "graft/graph/registry.h"

namespace graft::opr {

GRAFT_REGISTER_OPERATOR(ArgReduce);

SymbolVar ArgReduce::make(SymbolVar x, const Param& param, const OperatorNodeConfig& config) {
  return insert({x}, param, config).output();
}

std::vector<TensorType> ArgReduce::infer(const Inference& inputs) const {
  const Shape& input = inputs.shape(0);
  if (!input.has_rank()) return {{DType::Int64, Shape::unknown()}};
  const int axis = normalize_axis(param().axis, input.rank());
  GRAFT_CHECK(input[axis] != 0, "expected elements to choose from, but axis ", axis, " of ", input,
              " is empty");
  std::vector<Dim> dims = input.dims();
  dims[axis] = 1;
  if (!param().keep_dims) dims.erase(dims.begin() + axis);
  return {{DType::Int64, Shape(std::move(dims))}};
}

Implementation ArgReduce::bind(const Binder& binder) const {
  TensorShape kept = binder.input(0);
  kept[normalize_axis(param().axis, kept.ndim)] = 1;
  dnn::Problem problem = binder.problem();
  problem.outputs = {TensorLayout(kept, DType::Int64)};
  return binder.kernel<dnn::ArgReduce>({param().axis, param().largest, param().last_on_ties},
                                       problem);
}

void ArgReduce::channels_last(ChannelsLast& layout) const {
  if (!layout.is_converted(0)) return;
  const int rank = layout.node().input(0).type().shape.rank();
  const int axis = normalize_axis(param().axis, rank);
  // Dropping any axis but the channels would leave the others out of order.
  if (!param().keep_dims && axis != 1) return;
  Param moved = param();
  moved.axis = ChannelsLast::moved_axis(axis, rank);
  layout.replace({make(layout.image(0, rank), moved)}, param().keep_dims ? 1 : 0);
}

}  // namespace graft::opr
