#include "graft/opr/alias.h"

#include "graft/graph/transient_operators.h"

namespace graft::opr {

GRAFT_REGISTER_TRANSIENT_OPERATOR(Alias);

SymbolVar Alias::make(SymbolVar x, const Param& param, const OperatorNodeConfig& config) {
  return insert({x}, param, config).output();
}

}  // namespace graft::opr
