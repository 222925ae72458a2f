// What an `OperatorDefinition` has gathered, and what is made from it.
#pragma once

#include "graft/extension/custom_operator.h"

namespace graft {

struct CustomRules {
  struct Argument {
    std::string name;
    Use use;
  };

  std::string name;
  std::string description;
  int version = 1;
  AttributeUpgrade upgrade;
  std::vector<Argument> arguments;
  /// The arguments as `Signature` lists them.
  std::string argument_list;
  Attributes defaults;
  std::vector<std::string> required;
  std::vector<DType> input_dtypes;
  Traits traits;

  TypeRelation type_relation;
  OperatorDefinition::ShapeRelation shape_relation;
  std::vector<std::optional<DType>> output_dtypes;
  OperatorDefinition::Kernel kernel;
  OperatorDefinition::Composition composition;
  OperatorDefinition::Gradient gradient;
  OperatorDefinition::Amount workspace_bytes;
  OperatorDefinition::Amount state_bytes;
  OperatorDefinition::Amount flops;
  /// As (domain, type).
  std::vector<std::pair<std::string, std::string>> onnx_nodes;

  Signature signature() const { return {name, argument_list, description, version}; }
  Use use(size_t input) const { return arguments[std::min(input, arguments.size() - 1)].use; }
};

/// Throws on an unknown, repeated or missing attribute, or one of the wrong kind.
std::shared_ptr<const Operator> make_custom_operator(std::shared_ptr<const CustomRules> rules,
                                                     const Attributes& attributes);

/// The outputs' types, from whichever of the relations and the composition there is.
std::vector<TensorType> infer_custom(const CustomRules& rules, const TypeQuery& query);

Implementation bind_custom(const CustomRules& rules, const Attributes& attributes,
                           const Binder& binder);

void register_onnx_nodes(const std::shared_ptr<const CustomRules>& rules);

}  // namespace graft
