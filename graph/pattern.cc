#include "graft/graph/pattern.h"

#include <algorithm>

#include "graft/graph/pattern_node.h"

namespace graft {
namespace {

using Kind = PatternNode::Kind;

constexpr size_t max_pattern_size = 2000;

Pattern make(PatternNode node) {
  node.names_operator = node.kind == Kind::Operator || node.kind == Kind::Call;
  node.has_unchecked_names = node.name.has_value();
  for (const Pattern& part : node.parts) {
    node.has_unchecked_names = node.has_unchecked_names || part.node()->is_unchecked();
    node.names_operator = node.names_operator || part.node()->names_operator;
    node.size += part.node()->size;
  }
  GRAFT_CHECK(node.size <= max_pattern_size, "expected a pattern of at most ", max_pattern_size,
              " parts, got ", node.size);
  return Pattern(std::make_shared<PatternNode>(std::move(node)));
}

std::optional<std::vector<double>> numbers_in(const AttributeValue& value) {
  return std::visit(
      []<class T>(const T& held) -> std::optional<std::vector<double>> {
        if constexpr (std::is_arithmetic_v<T>) {
          return std::vector<double>{static_cast<double>(held)};
        } else if constexpr (std::same_as<T, std::vector<double>> ||
                             std::same_as<T, std::vector<int64_t>>) {
          return std::vector<double>(held.begin(), held.end());
        } else {
          return std::nullopt;
        }
      },
      value);
}

bool fits(const AttributeValue& actual, const AttributeValue& expected) {
  if (identical(actual, expected)) return true;
  const auto a = numbers_in(actual);
  const auto b = numbers_in(expected);
  return a && b && std::ranges::equal(*a, *b, [](double x, double y) {
           return x == y || x == static_cast<float>(y);
         });
}

bool fits(const Shape& actual, const Shape& expected) {
  if (!expected.has_rank()) return true;
  return actual.has_rank() &&
         std::ranges::equal(actual.dims(), expected.dims(), [](const Dim& a, const Dim& b) {
           return a == b || (!b.is_known() && !b.is_symbol());
         });
}

}  // namespace

Pattern::Pattern(double value) : Pattern(is_constant(value)) {}

Pattern Pattern::with_inputs(std::vector<Pattern> inputs) const {
  inputs.insert(inputs.begin(), *this);
  return make({.kind = Kind::Call, .parts = std::move(inputs)});
}

Pattern Pattern::operator[](size_t output) const {
  return make({.kind = Kind::Output, .parts = {*this}, .index = output});
}

Pattern Pattern::where(Predicate predicate) const {
  GRAFT_CHECK(predicate != nullptr, "expected a predicate, got an empty function");
  return make({Kind::Filter, std::move(predicate), {*this}});
}

Pattern Pattern::has_attr(std::string name, AttributeValue value) const {
  PatternNode node{.kind = Kind::Filter, .parts = {*this}, .name = name};
  if (const auto* text = std::get_if<std::string>(&value)) node.text = *text;
  node.test = [name = std::move(name), value = std::move(value)](SymbolVar var) {
    const Attributes attributes = var.owner().op().attributes();
    const AttributeValue* actual = find_attribute(attributes, name);
    return actual != nullptr && fits(*actual, value);
  };
  return make(std::move(node));
}

Pattern Pattern::has_dtype(DType dtype) const {
  return where([dtype](SymbolVar var) { return var.dtype() == dtype; });
}

Pattern Pattern::has_shape(Shape shape) const {
  return where([shape = std::move(shape)](SymbolVar var) { return fits(var.type().shape, shape); });
}

Pattern Pattern::has_type(const TensorType& type) const {
  return has_dtype(type.dtype).has_shape(type.shape);
}

Pattern Pattern::optional(const std::function<Pattern(const Pattern&)>& extend) const {
  return extend(*this) | *this;
}

Pattern operator|(const Pattern& a, const Pattern& b) {
  return make({.kind = Kind::Either, .parts = {a, b}});
}

Pattern wildcard() { return make({}); }

Pattern is_op(std::string name) {
  const auto test = [name](const Operator& op) {
    return op.describe().name == name || op.title() == name;
  };
  PatternNode node = *detail::is_op_called(name, test).node();
  node.name = std::move(name);
  return make(std::move(node));
}

Pattern is_op(std::function<bool(const Operator&)> test) {
  GRAFT_CHECK(test != nullptr, "expected a test of operators, got an empty function");
  return detail::is_op_called("", std::move(test));
}

Pattern detail::is_op_called(std::string name, std::function<bool(const Operator&)> test) {
  auto fits = [test = std::move(test)](SymbolVar var) {
    return var->index() == 0 && test(var.owner().op());
  };
  return make({.kind = Kind::Operator, .test = std::move(fits), .required_name = std::move(name)});
}

Pattern is_var(std::string name) {
  return make({Kind::Leaf, [name = std::move(name)](SymbolVar var) {
                 const Source* source = var.owner().op().source();
                 return source != nullptr && source->kind != Source::Kind::Constant &&
                        (name.empty() || std::ranges::count(var->names(), name) > 0);
               }});
}

Pattern is_constant(std::function<bool(const HostTensorND&)> test) {
  return make({Kind::Leaf, [test = std::move(test)](SymbolVar var) {
                 return var.constant() != nullptr && (!test || test(*var.constant()));
               }});
}

Pattern is_constant(double value) {
  return is_constant([value](const HostTensorND& tensor) {
    if (tensor.size() != 1) return false;
    const double held = tensor.to_vector<double>()[0];
    return held == value ||
           (is_floating(tensor.dtype()) &&
            held == HostTensorND::full({}, value, tensor.dtype()).to_vector<double>()[0]);
  });
}

Pattern is_expr(SymbolVar var) {
  return make({Kind::Leaf, [var](SymbolVar other) { return other == var; }});
}

Pattern dominates(const Pattern& parent, const Pattern& path, const Pattern& child) {
  return make({.kind = Kind::Dominates, .parts = {parent, path, child}});
}

Pattern Pattern::has_attr(std::string name, std::initializer_list<int64_t> values) const {
  return has_attr(std::move(name), std::vector<int64_t>(values));
}

}  // namespace graft
