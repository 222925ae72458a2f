#include "graft/opr/tied_gather.h"

#include "graft/dnn/tied_gather.h"
#include "graft/graph/transient_operators.h"
#include "graft/opr/gather.h"

namespace graft::opr {

GRAFT_REGISTER_TRANSIENT_OPERATOR(TiedGather);

SymbolVar TiedGather::make(SymbolVar table, SymbolVar indices, const OperatorNodeConfig& config) {
  return insert({table, indices}, {}, config).output();
}

std::vector<TensorType> TiedGather::infer(const Inference& inputs) const {
  GRAFT_CHECK(!inputs.shape(0).has_rank() || inputs.shape(0).rank() == 2,
              "expected a matrix as the table, got ", inputs.type(0));
  const Gather plain;
  return static_cast<const Operator&>(plain).infer(inputs);
}

Implementation TiedGather::bind(const Binder& binder) const {
  return binder.kernel<dnn::TiedGather>({});
}

SymbolVarArray TiedGather::decompose(const SymbolVarArray& inputs) const {
  return {Gather::make(inputs[0], inputs[1])};
}

}  // namespace graft::opr
