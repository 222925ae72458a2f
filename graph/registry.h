// Operators by name, so that files and other languages can make them.
#pragma once

#include "graft/graph/at_start.h"
#include "graft/graph/operator.h"

namespace graft {

/// Rewrites the attributes of a node that was stored in an earlier `version` of its operator, so
/// that they mean the same in the present one. It throws where no such attributes exist.
using AttributeUpgrade = std::function<void(Attributes& attributes, int version)>;

/// An operator that can be made from its name and attributes.
struct RegisteredOperator {
  Signature signature;
  /// Throws on an unknown attribute or a wrong value.
  std::function<std::shared_ptr<const Operator>(const Attributes&)> create;
  /// Lists the attributes that `create` takes. It may be empty if there are none.
  std::function<std::vector<AttributeSpec>()> attributes;
  /// If empty, files that hold an earlier version are refused. For an operator `Op` it is the
  /// static function `Op::upgrade`, if there is one.
  AttributeUpgrade upgrade;
};

/// Throws if the name is taken. The signature's strings must last as long as the program.
void register_operator(RegisteredOperator entry);

/// Null if there is none of that name.
const RegisteredOperator* find_operator(std::string_view name);

/// All of them, by name.
std::vector<const RegisteredOperator*> registered_operators();

namespace detail {

template <class Op>
RegisteredOperator entry_of() {
  RegisteredOperator entry{
      Op::signature,
      [](const Attributes& attributes) {
        return std::make_shared<Op>(from_attributes<typename Op::Param>(attributes));
      },
      attribute_specs<typename Op::Param>};
  if constexpr (requires { &Op::upgrade; }) entry.upgrade = &Op::upgrade;
  return entry;
}

}  // namespace detail

/// Registers an operator that derives from `OperatorOf`.
template <class Op>
void register_operator() {
  register_operator(detail::entry_of<Op>());
}

}  // namespace graft

/// Registers an operator as the program starts. Write it in the operator's source file.
#define GRAFT_REGISTER_OPERATOR(Op) GRAFT_DETAIL_AT_START(::graft::register_operator<Op>())
