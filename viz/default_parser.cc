#include <algorithm>

#include "graft/graph/node_queries.h"
#include "graft/graph/notable_attributes.h"
#include "graft/graph/weight.h"
#include "graft/viz/parser.h"

namespace graft::viz {
namespace {

using Kind = VizNode::Kind;

constexpr size_t most_shown_elements = 6;
constexpr size_t longest_size = 20;

// An input that takes any shape says nothing, but the tensor that it was made with does.
VizType shown_type(SymbolVar var) {
  const Shape& example = var->example().type.shape;
  const Shape& shape = example.is_known() ? example : var.type().shape;
  if (!shape.has_rank()) return {var.dtype(), {"..."}};
  VizType type{var.dtype()};
  for (const Dim& dim : shape.dims()) {
    // Some exporters' names for sizes would crowd out all else, so only inputs show those.
    const std::string size = dim.to_string();
    const bool is_shown = size.size() <= longest_size || var.owner().op().source() != nullptr;
    type.sizes.push_back(is_shown ? size : "?");
  }
  return type;
}

// As "1×3×8×8", with the element type unless that is float32.
std::string size_text(SymbolVar var) {
  const VizType type = shown_type(var);
  std::string text = type.dtype == DType::Float32 ? "" : cat(type.dtype, ' ');
  for (size_t axis = 0; axis < type.sizes.size(); ++axis) {
    text += cat(axis > 0 ? "×" : "", type.sizes[axis]);
  }
  return type.sizes.empty() ? text + "scalar" : text;
}

template <class T>
std::string elements_text(const HostTensorND& value) {
  const std::vector<T> elements = value.to_vector<T>();
  return value.shape().ndim == 0 ? cat("= ", elements[0]) : cat("= ", elements);
}

// Small integer tensors are shapes and axes, and single numbers are coefficients.
std::string summary_of(SymbolVar weight) {
  const HostTensorND* value = weight.constant();
  const DType dtype = weight.dtype();
  if (value == nullptr || value->shape().ndim > 1 ||
      value->size() > (is_floating(dtype) ? 1 : most_shown_elements)) {
    return size_text(weight);
  }
  if (dtype == DType::Float64) return elements_text<double>(*value);
  if (dtype == DType::Uint64) return elements_text<uint64_t>(*value);
  return is_floating(dtype) ? elements_text<float>(*value) : elements_text<int64_t>(*value);
}

std::string source_name(const OperatorNode& node) {
  if (node.outputs().empty() || node.output()->names().empty()) return node.name();
  // Users know inputs and weights by their tensors' names.
  return node.name().empty() || node.op().source() != nullptr ? node.output().name() : node.name();
}

bool holds_weight(const OperatorNode& node) { return stored_weight(node.output()) != nullptr; }

// A weight, or one in another shape, as importers make a bias broadcast.
bool is_weight(const OperatorNode& node) {
  if (node.inputs().size() != 2 || node.outputs().size() != 1) return holds_weight(node);
  const Shape& shape = node.output().type().shape;
  return node.op().traits().kind == Traits::Kind::Movement && node.op().use(1) == Use::Value &&
         holds_weight(node.input(0).owner()) && node.input(1).constant() != nullptr &&
         shape.nr_elements() == node.input(0).type().shape.nr_elements();
}

VizWeight weight_of(SymbolVar var, std::string role) {
  if (!holds_weight(var.owner())) var = var.owner().input(0);
  return {std::move(role), source_name(var.owner()), summary_of(var), stored_weight(var)->value()};
}

// The name of an input in the signature. Those of "parts..." are "parts[0]" and so on.
std::string role_of(const OperatorNode& node, size_t input) {
  std::string_view list = node.op().describe().arguments;
  for (; input > 0 && list.find(',') != std::string_view::npos; --input) {
    list.remove_prefix(list.find(',') + 1);
  }
  list = list.substr(0, list.find(','));
  list.remove_prefix(std::min(list.find_first_not_of(' '), list.size()));
  const std::string_view name = list.substr(0, list.find_first_of("?."));
  return list.ends_with("...") ? cat(name, '[', input, ']') : std::string(name);
}

Kind kind_of(const OperatorNode& node) {
  switch (node.op().traits().kind) {
    case Traits::Kind::Elementwise:
      return Kind::Elementwise;
    case Traits::Kind::Reduction:
      return Kind::Reduction;
    case Traits::Kind::Movement:
      return Kind::Movement;
    case Traits::Kind::Opaque:
      break;
  }
  const auto is_matrix = [](SymbolVar input) {
    return is_weight(input.owner()) && input.type().shape.rank() >= 2;
  };
  return std::ranges::any_of(node.inputs(), is_matrix) ? Kind::Layer : Kind::Opaque;
}

// Importers spell out paddings of 0 and dilations of 1. The attributes of an operator's parts, such
// as "0.groups", have no defaults to be compared with.
bool says_nothing(const Attribute& attribute) {
  const size_t dot = attribute.name.find('.');
  const bool is_of_part = dot != std::string::npos;
  const std::string name = attribute.name.substr(is_of_part ? dot + 1 : 0);
  if (const auto* list = std::get_if<std::vector<int64_t>>(&attribute.value)) {
    const auto all_are = [&](int64_t value) {
      return std::ranges::count(*list, value) == std::ssize(*list);
    };
    return (name == "pads" && all_are(0)) || (name == "dilations" && all_are(1)) ||
           (is_of_part && list->empty());
  }
  return is_of_part && (identical(attribute.value, false) || identical(attribute.value, 0.0) ||
                        (name == "groups" && identical(attribute.value, int64_t{1})));
}

void describe_source(const OperatorNode& node, VizNode& shown) {
  if (!is_weight(node)) {
    shown.type_name = "Input";
    shown.kind = Kind::Input;
    return;
  }
  shown.type_name = node.op().source()->kind == Source::Kind::Constant ? "Constant" : "Parameter";
  shown.kind = Kind::Weight;
  shown.weights.push_back(weight_of(node.output(), "value"));
}

void describe_operator(const OperatorNode& node, Scope& scope, VizNode& shown) {
  shown.type_name = node.op().title();
  shown.kind = kind_of(node);
  for (const Attribute& attribute : notable_attributes(node.op())) {
    if (!says_nothing(attribute)) shown.detail += cat(attribute, '\n');
  }
  for (const Attribute& attribute : node.op().attributes()) {
    const auto* subgraph = std::get_if<Subgraph>(&attribute.value);
    if (subgraph == nullptr || !*subgraph) continue;
    const std::string& owner = shown.name.empty() ? shown.type_name : shown.name;
    shown.subgraphs.push_back(scope.draw(*subgraph, cat(owner, '.', attribute.name)));
  }
}

VizEdge edge_from(SymbolVar var, const std::string& end, std::string role, const Scope& scope) {
  return {scope.identity(var.owner()), end, size_text(var), std::move(role), var->index()};
}

}  // namespace

Parsed DefaultParser::parse(const OperatorNode& node, Scope& scope) const {
  if (options_.fold_weights && is_weight(node) && !scope.is_output(node)) return {};
  VizNode shown{.identity = scope.identity(node), .name = source_name(node)};
  for (const SymbolVar var : node.outputs()) shown.types.push_back(shown_type(var));
  if (node.op().source() != nullptr) {
    describe_source(node, shown);
  } else {
    describe_operator(node, scope, shown);
  }
  std::vector<VizEdge> edges;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const SymbolVar input = node.input(i);
    if (options_.fold_weights && is_weight(input.owner())) {
      shown.weights.push_back(weight_of(input, role_of(node, i)));
    } else {
      edges.push_back(edge_from(input, shown.identity, role_of(node, i), scope));
    }
  }
  return {std::move(shown), std::move(edges)};
}

Parsed DefaultParser::parse_output(const NamedVar& output, const std::string& identity,
                                   Scope& scope) const {
  if (output.discarded) return {};
  return {VizNode{.identity = identity,
                  .type_name = "Output",
                  .name = output.name,
                  .kind = Kind::Output,
                  .types = {shown_type(output.var)}},
          {edge_from(output.var, identity, "", scope)}};
}

}  // namespace graft::viz
