#include "graft/opr/add.h"

#include "graft/graph/registry.h"
#include "graft/opr/formula.h"

namespace graft::opr {

GRAFT_REGISTER_OPERATOR(Add);

SymbolVar Add::make(SymbolVar a, SymbolVar b, const Param& param,
                    const OperatorNodeConfig& config) {
  return insert({a, b}, param, config).output();
}

std::vector<TensorType> Add::infer(const Inference& inputs) const {
  GRAFT_CHECK(inputs.dtype(0) != DType::Bool, "expected numbers, got ", inputs.type(0));
  return {{inputs.common_dtype(), merge(inputs.shape(0), inputs.shape(1))}};
}

Implementation Add::bind(const Binder& binder) const { return binder.kernel<dnn::Add>(param()); }

std::optional<SymbolVar> Add::grad(const GradQuery& query) const { return query.output_grad(); }

void Add::channels_last(ChannelsLast& layout) const {
  if (!layout.is_converted(0) && !layout.is_converted(1)) return;
  const int rank = layout.node().output().type().shape.rank();
  layout.replace(make(layout.image(0, rank), layout.image(1, rank), param()));
}

bool Add::write_formula(Formula& formula) const {
  const TensorType& a = formula.node().input(0).type();
  // A chain would broadcast the shapes that this node refuses.
  if (a.dtype != DType::Float32 || a.shape != formula.node().input(1).type().shape) return false;
  const dnn::Elemwise::Param add{dnn::Elemwise::Mode::Add};
  formula.apply(add, {formula.apply(add, {0, 1}), formula.constant(param().m)});
  return true;
}

}  // namespace graft::opr
