#include "graft/opr/broadcast.h"

#include "graft/dnn/copy.h"
#include "graft/graph/registry.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"

namespace graft::opr {

GRAFT_REGISTER_OPERATOR(Broadcast);

SymbolVar Broadcast::make(SymbolVar x, SymbolVar shape, const OperatorNodeConfig& config) {
  return insert({x, shape}, {}, config).output();
}

std::vector<TensorType> Broadcast::infer(const Inference& inputs) const {
  return {{inputs.dtype(0), broadcast(inputs.shape(0), inputs.as_shape(1))}};
}

Implementation Broadcast::bind(const Binder& binder) const {
  if (binder.input(0).total_nr_elems() == binder.output().total_nr_elems()) return View{};
  dnn::Problem problem = binder.problem();
  problem.inputs = {binder.input(0).broadcast_to(binder.output())};
  return binder.kernel<dnn::Copy>({}, problem);
}

std::optional<SymbolVar> Broadcast::grad(const GradQuery& query) const {
  return sum_like(query.output_grad(), query.input(0));
}

SymbolVar broadcast_like(SymbolVar x, SymbolVar like) {
  return x.type().shape == like.type().shape ? x : Broadcast::make(x, like.symshape());
}

SymbolVar zeros_like(SymbolVar like) { return broadcast_like(like.make_scalar(0), like); }

}  // namespace graft::opr

namespace graft {

SymbolVar SymbolVar::broadcast(SymbolVar shape) const { return opr::Broadcast::make(*this, shape); }

SymbolVar SymbolVar::broadcast(const TensorShape& shape) const {
  return broadcast(opr::integers(graph(), {shape.begin(), shape.end()}));
}

}  // namespace graft
