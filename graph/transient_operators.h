// Operators that only passes make. No file holds one and no caller can make one by its name, so
// they are free to change. `find_operator` and `registered_operators` do not know them.
#pragma once

#include "graft/graph/registry.h"

namespace graft {

void register_transient_operator(RegisteredOperator entry);

/// Registered or transient, or null.
const RegisteredOperator* find_any_operator(std::string_view name);
std::vector<const RegisteredOperator*> transient_operators();

inline bool is_transient(const OperatorNode& node) {
  return find_operator(node.type_name()) == nullptr &&
         find_any_operator(node.type_name()) != nullptr;
}

}  // namespace graft

#define GRAFT_REGISTER_TRANSIENT_OPERATOR(Op) \
  GRAFT_DETAIL_AT_START(::graft::register_transient_operator(::graft::detail::entry_of<Op>()))
