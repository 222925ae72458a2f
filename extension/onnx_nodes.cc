// Custom operators that stand for ONNX nodes.
#include "graft/extension/custom_rules.h"
#include "graft/serialization/onnx/converter.h"
#include "graft/serialization/onnx/exporting/rules.h"

namespace graft {
namespace {

using serialization::OnnxNode;

AttributeValue read(OnnxNode& node, const Attribute& declared) {
  const std::string& name = declared.name;
  const auto read_as = [&]<class T>(const T& /*kind*/) -> AttributeValue {
    if constexpr (std::same_as<T, bool>) {
      return node.flag(name);
    } else if constexpr (std::same_as<T, int64_t>) {
      return node.integer(name);
    } else if constexpr (std::same_as<T, double>) {
      return to_attribute(node.real(name));
    } else if constexpr (std::same_as<T, std::string>) {
      return node.text(name);
    } else if constexpr (std::same_as<T, std::vector<int64_t>>) {
      return node.integers(name);
    } else if constexpr (std::same_as<T, std::vector<double>>) {
      return to_attribute(node.reals(name));
    } else if constexpr (std::same_as<T, std::vector<std::string>>) {
      return node.texts(name);
    } else if constexpr (std::same_as<T, HostTensorND>) {
      return node.tensor(name);
    } else {
      node.unsupported("with a graph as an attribute");
    }
  };
  return std::visit(read_as, declared.value);
}

// The importer refuses a node with an attribute or an input that is not read here.
SymbolVarArray convert(const CustomRules& rules, OnnxNode& node) {
  Attributes attributes;
  for (const Attribute& declared : rules.defaults) {
    if (node.has(declared.name)) attributes.push_back({declared.name, read(node, declared)});
  }
  SymbolVarArray inputs;
  const size_t most = rules.argument_list.ends_with("...") ? SIZE_MAX : rules.arguments.size();
  while (inputs.size() < most && node.optional_input(inputs.size())) {
    inputs.push_back(node.input(inputs.size()));
  }
  return apply_operator(rules.name, inputs, attributes);
}

}  // namespace

void register_onnx_nodes(const std::shared_ptr<const CustomRules>& rules) {
  if (!rules->onnx_nodes.empty()) {
    const auto& [domain, op_type] = rules->onnx_nodes.front();
    serialization::exporting::register_onnx_spelling(rules->name, domain, op_type);
  }
  for (const auto& [domain, op_type] : rules->onnx_nodes) {
    serialization::register_onnx_converter(
        domain, op_type, [rules](OnnxNode& node) { return convert(*rules, node); });
  }
}

}  // namespace graft
