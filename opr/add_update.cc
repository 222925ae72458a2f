#include "graft/opr/add_update.h"

#include "graft/graph/registry.h"
#include "graft/opr/broadcast.h"

namespace graft::opr {

GRAFT_REGISTER_OPERATOR(AddUpdate);

SymbolVar AddUpdate::make(SymbolVar parameter, SymbolVar delta, const Param& param,
                          const OperatorNodeConfig& config) {
  return insert({parameter, broadcast_like(delta, parameter)}, param, config).output();
}

std::vector<TensorType> AddUpdate::infer(const Inference& inputs) const {
  GRAFT_CHECK(inputs.dtype(0) != DType::Bool, "expected numbers, got ", inputs.type(0));
  return {{inputs.common_dtype(), merge(inputs.shape(0), inputs.shape(1))}};
}

Implementation AddUpdate::bind(const Binder& binder) const {
  return binder.kernel<dnn::AddUpdate>(param());
}

}  // namespace graft::opr
