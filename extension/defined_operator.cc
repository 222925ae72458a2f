// The `Operator` behind every `OperatorDefinition`.
#include <set>

#include "graft/extension/custom_rules.h"
#include "graft/graph/suggestion.h"

namespace graft {
namespace {

std::string_view kind_name(const AttributeValue& value) {
  constexpr std::array<std::string_view, std::variant_size_v<AttributeValue>> names = {
      "true or false",     "an integer",        "a number", "a string",  "a list of integers",
      "a list of numbers", "a list of strings", "a tensor", "a subgraph"};
  return names[value.index()];
}

// Integers may stand for numbers, and an empty list of integers for any empty list.
AttributeValue in_kind_of(const AttributeValue& kind, const Attribute& given) {
  if (given.value.index() == kind.index()) return given.value;
  const auto* integer = std::get_if<int64_t>(&given.value);
  if (integer != nullptr && std::holds_alternative<double>(kind))
    return static_cast<double>(*integer);
  if (const auto* list = std::get_if<std::vector<int64_t>>(&given.value)) {
    if (std::holds_alternative<std::vector<double>>(kind)) {
      return std::vector<double>(list->begin(), list->end());
    }
    if (list->empty() && std::holds_alternative<std::vector<std::string>>(kind)) {
      return std::vector<std::string>();
    }
  }
  detail::fail_attribute(given, kind_name(kind));
}

Attributes completed(const CustomRules& rules, const Attributes& given) {
  Attributes all = rules.defaults;
  std::set<std::string_view> seen;
  for (const Attribute& attribute : given) {
    const auto declared = std::ranges::find(all, attribute.name, &Attribute::name);
    if (declared == all.end()) {
      std::vector<std::string> names(all.size());
      std::ranges::transform(all, names.begin(), &Attribute::name);
      fail<UnsupportedError>("there is no attribute ", quote(attribute.name),
                             suggestion(attribute.name, names));
    }
    GRAFT_CHECK(seen.insert(attribute.name).second, "expected one value for the attribute ",
                quote(attribute.name), ", got two");
    declared->value = in_kind_of(declared->value, attribute);
  }
  for (const std::string& name : rules.required) {
    GRAFT_CHECK(seen.contains(name), "expected a value for the attribute ", quote(name),
                ", got none");
  }
  return all;
}

class DefinedOperator final : public Operator {
 public:
  DefinedOperator(std::shared_ptr<const CustomRules> rules, const Attributes& attributes)
      : rules_(std::move(rules)),
        signature_(rules_->signature()),
        attributes_(completed(*rules_, attributes)) {}

  const Signature& describe() const override { return signature_; }
  Attributes attributes() const override { return attributes_; }
  Use use(size_t input) const override { return rules_->use(input); }

  Traits traits() const override {
    Traits traits = rules_->traits;
    traits.composite = !rules_->kernel;
    return traits;
  }

  std::vector<TensorType> infer(const Inference& inputs) const override {
    return infer_custom(*rules_, {inputs, AttributeReader(attributes_)});
  }

  Implementation bind(const Binder& binder) const override {
    return rules_->kernel ? bind_custom(*rules_, attributes_, binder) : Operator::bind(binder);
  }

  SymbolVarArray decompose(const SymbolVarArray& inputs) const override {
    if (!rules_->composition) return {};
    return rules_->composition(inputs, AttributeReader(attributes_));
  }

  std::optional<SymbolVar> grad(const GradQuery& query) const override {
    if (!rules_->gradient) return std::nullopt;
    return rules_->gradient({query, AttributeReader(attributes_)});
  }

  void channels_last(ChannelsLast& layout) const override;

  // A name may have been defined again.
  bool same_as(const Operator& other) const override {
    const auto* defined = dynamic_cast<const DefinedOperator*>(&other);
    return defined != nullptr && defined->rules_ == rules_ && Operator::same_as(other);
  }

 private:
  std::shared_ptr<const CustomRules> rules_;
  Signature signature_;
  Attributes attributes_;
};

// A kernel that broadcasts has its own idea of the axes, so only equal shapes and scalars qualify.
void DefinedOperator::channels_last(ChannelsLast& layout) const {
  const Traits& own = rules_->traits;
  if (own.kind != Traits::Kind::Elementwise || own.stateful || own.dynamic_shapes) return;
  const OperatorNode& node = layout.node();
  const Shape& shape = node.output().type().shape;
  const auto is_image = [&](SymbolVar var) { return var.type().shape == shape; };
  bool joins = false;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (use(i) != Use::Data || !(is_image(node.input(i)) || node.input(i).type().shape == Shape{}))
      return;
    joins = joins || layout.is_converted(i);
  }
  if (!joins || !std::ranges::all_of(node.outputs(), is_image)) return;
  SymbolVarArray inputs(node.inputs().size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = is_image(node.input(i)) ? layout.image(i, shape.rank()) : layout.input(i);
  }
  layout.replace(insert_node(node.shared_op(), inputs).outputs(), node.outputs().size());
}

}  // namespace

std::shared_ptr<const Operator> make_custom_operator(std::shared_ptr<const CustomRules> rules,
                                                     const Attributes& attributes) {
  return std::make_shared<DefinedOperator>(std::move(rules), attributes);
}

}  // namespace graft
