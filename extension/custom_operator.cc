#include "graft/extension/custom_operator.h"

#include <set>

#include "graft/extension/custom_rules.h"
#include "graft/graph/error_context.h"
#include "graft/graph/registration.h"
#include "graft/graph/registry.h"
#include "graft/graph/suggestion.h"

namespace graft {
namespace {

void check_arguments(const CustomRules& rules) {
  GRAFT_CHECK(!rules.arguments.empty() && !rules.arguments[0].name.ends_with('?'),
              "expected an argument that is not optional, got (", printable(rules.argument_list),
              ')');
  std::set<std::string_view> names;
  bool follows_optional = false;
  for (const auto& argument : rules.arguments) {
    std::string_view name = argument.name;
    const bool is_optional = name.ends_with('?');
    const bool is_list = name.ends_with("...");
    name.remove_suffix(is_list ? 3 : static_cast<size_t>(is_optional));
    GRAFT_CHECK(!name.empty() && name.find_first_of(",?") == name.npos && printable(name) == name,
                "expected the name of one argument, got ", quote(argument.name));
    GRAFT_CHECK(names.insert(name).second, "there are two arguments named ", quote(name));
    GRAFT_CHECK(
        (is_optional || !follows_optional) && (!is_list || &argument == &rules.arguments.back()),
        "expected optional arguments or one list at the end, got (", printable(rules.argument_list),
        ')');
    follows_optional = is_optional;
  }
}

void check_rules(const CustomRules& rules) {
  GRAFT_CHECK(!rules.name.empty() && printable(rules.name) == rules.name,
              "expected a printable name");
  GRAFT_CHECK(rules.version >= 1, "expected a version of at least 1, got ", rules.version);
  check_arguments(rules);
  std::set<std::string_view> names;
  for (const Attribute& attribute : rules.defaults) {
    GRAFT_CHECK(names.insert(attribute.name).second, "there are two attributes named ",
                quote(attribute.name));
  }
  GRAFT_CHECK(rules.kernel || rules.composition, "expected a kernel or a composition, got neither");
  GRAFT_CHECK(rules.type_relation || rules.shape_relation || rules.composition,
              "expected a type relation or a shape relation for its kernel, got neither");
  GRAFT_CHECK(!rules.type_relation || !rules.shape_relation,
              "expected a type relation or a shape relation, got both");
  GRAFT_CHECK((rules.kernel && !rules.traits.dynamic_shapes) ||
                  (!rules.workspace_bytes && !rules.state_bytes),
              "only a kernel whose shapes do not depend on data can have a workspace or state");
  GRAFT_CHECK(!rules.traits.commutative || rules.arguments.size() > 1 ||
                  rules.argument_list.ends_with("..."),
              "expected two arguments that commute, got (", rules.argument_list, ')');
}

[[noreturn]] void fail_unknown_operator(std::string_view name) {
  std::vector<std::string> names;
  for (const RegisteredOperator* entry : registered_operators())
    names.emplace_back(entry->signature.name);
  fail<UnsupportedError>("there is no operator named ", quote(name), suggestion(name, names));
}

std::vector<AttributeSpec> specs_of(const CustomRules& rules) {
  std::vector<AttributeSpec> specs;
  for (const Attribute& attribute : rules.defaults) {
    specs.push_back({attribute, {}, std::ranges::count(rules.required, attribute.name) > 0});
  }
  return specs;
}

}  // namespace

SymbolVarArray apply_operator(std::string_view name, const SymbolVarArray& inputs,
                              const Attributes& attributes, const OperatorNodeConfig& config) {
  const RegisteredOperator* entry = find_operator(name);
  if (entry == nullptr) fail_unknown_operator(name);
  std::shared_ptr<const Operator> op;
  try {
    op = entry->create(attributes);
  } catch (...) {
    rethrow_at(name);
  }
  return insert_node(std::move(op), inputs, config).outputs();
}

OperatorDefinition::OperatorDefinition(std::string name) : rules_(std::make_unique<CustomRules>()) {
  rules_->name = std::move(name);
}

OperatorDefinition::OperatorDefinition(OperatorDefinition&& other) noexcept = default;
OperatorDefinition& OperatorDefinition::operator=(OperatorDefinition&& other) noexcept = default;
OperatorDefinition::~OperatorDefinition() = default;

OperatorDefinition& OperatorDefinition::description(std::string text) {
  rules_->description = std::move(text);
  return *this;
}

OperatorDefinition& OperatorDefinition::version(int number, AttributeUpgrade upgrade) {
  rules_->version = number;
  rules_->upgrade = std::move(upgrade);
  return *this;
}

OperatorDefinition& OperatorDefinition::argument(std::string name, Use use) {
  rules_->argument_list += cat(rules_->arguments.empty() ? "" : ", ", name);
  rules_->arguments.push_back({std::move(name), use});
  return *this;
}

OperatorDefinition& OperatorDefinition::attribute(std::string name, AttributeValue fallback) {
  rules_->defaults.push_back({std::move(name), std::move(fallback)});
  return *this;
}

OperatorDefinition& OperatorDefinition::required_attribute(std::string name,
                                                           AttributeValue example) {
  rules_->required.push_back(name);
  rules_->defaults.push_back({std::move(name), std::move(example)});
  return *this;
}

OperatorDefinition& OperatorDefinition::input_dtypes(std::vector<DType> dtypes) {
  rules_->input_dtypes = std::move(dtypes);
  return *this;
}

OperatorDefinition& OperatorDefinition::type_relation(TypeRelation relation) {
  rules_->type_relation = std::move(relation);
  return *this;
}

OperatorDefinition& OperatorDefinition::shape_relation(ShapeRelation relation,
                                                       std::vector<std::optional<DType>> dtypes) {
  rules_->shape_relation = std::move(relation);
  rules_->output_dtypes = std::move(dtypes);
  return *this;
}

OperatorDefinition& OperatorDefinition::kernel(Kernel function) {
  rules_->kernel = std::move(function);
  rules_->traits.dynamic_shapes = false;
  return *this;
}

OperatorDefinition& OperatorDefinition::dynamic_kernel(Kernel function) {
  rules_->kernel = std::move(function);
  rules_->traits.dynamic_shapes = true;
  return *this;
}

OperatorDefinition& OperatorDefinition::composition(Composition function) {
  rules_->composition = std::move(function);
  return *this;
}

OperatorDefinition& OperatorDefinition::gradient(Gradient rule) {
  rules_->gradient = std::move(rule);
  return *this;
}

OperatorDefinition& OperatorDefinition::workspace(Amount bytes) {
  rules_->workspace_bytes = std::move(bytes);
  return *this;
}

OperatorDefinition& OperatorDefinition::stateful(Amount state_bytes) {
  rules_->traits.stateful = true;
  rules_->state_bytes = std::move(state_bytes);
  return *this;
}

OperatorDefinition& OperatorDefinition::flops(Amount count) {
  rules_->flops = std::move(count);
  return *this;
}

OperatorDefinition& OperatorDefinition::fusion_kind(Traits::Kind kind) {
  rules_->traits.kind = kind;
  return *this;
}

OperatorDefinition& OperatorDefinition::commutative() {
  rules_->traits.commutative = true;
  return *this;
}

OperatorDefinition& OperatorDefinition::onnx_node(std::string domain, std::string op_type) {
  rules_->onnx_nodes.emplace_back(std::move(domain), std::move(op_type));
  return *this;
}

CustomOperator OperatorDefinition::define() const {
  register_together([&] {
    try {
      check_rules(*rules_);
    } catch (...) {
      rethrow_at(cat("the definition of the operator ", quote(rules_->name)));
    }
    const auto rules = std::make_shared<const CustomRules>(*rules_);
    register_operator(
        {rules->signature(),
         [rules](const Attributes& attributes) { return make_custom_operator(rules, attributes); },
         [rules] { return specs_of(*rules); }, rules->upgrade});
    register_onnx_nodes(rules);
  });
  return CustomOperator(rules_->name);
}

}  // namespace graft
