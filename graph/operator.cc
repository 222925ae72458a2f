#include "graft/graph/operator.h"

#include <typeinfo>

#include "graft/graph/graph.h"

namespace graft {

Implementation Operator::bind(const Binder& /*binder*/) const {
  fail<UnsupportedError>("the operator has no kernel");
}

bool Operator::same_as(const Operator& other) const {
  return typeid(*this) == typeid(other) && identical(attributes(), other.attributes());
}

uint64_t Operator::hash() const { return detail::hash_of(attributes()); }

const OperatorNode& insert_node(std::shared_ptr<const Operator> op, const SymbolVarArray& inputs,
                                const OperatorNodeConfig& config) {
  GRAFT_CHECK(!inputs.empty() && inputs.front(), op->title(), ": expected the inputs (",
              op->describe().arguments, "), got ", inputs.empty() ? "none" : "a null SymbolVar");
  return inputs.front().graph().insert(std::move(op), inputs, config);
}

}  // namespace graft
