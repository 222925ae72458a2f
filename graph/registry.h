// Operators by name, so that files and other languages can make them.
#pragma once

#include "graft/graph/operator.h"

namespace graft {

struct RegisteredOperator {
  Signature signature;
  /// Throws on an unknown attribute or a wrong value.
  std::function<std::shared_ptr<const Operator>(const Attributes&)> create;
};

/// Throws if the name is taken. The signature's strings must last as long as the program.
void register_operator(RegisteredOperator entry);

/// Null if there is none of that name.
const RegisteredOperator* find_operator(std::string_view name);

/// All of them, by name.
std::vector<const RegisteredOperator*> registered_operators();

template <class Op>
bool register_operator() {
  register_operator({Op::signature, [](const Attributes& attributes) {
                       return std::make_shared<Op>(from_attributes<typename Op::Param>(attributes));
                     }});
  return true;
}

}  // namespace graft

/// Registers an operator as the program starts. Write it in the operator's source file.
#define GRAFT_REGISTER_OPERATOR(Op) \
  [[maybe_unused]] static const bool registered_##Op = ::graft::register_operator<Op>()
