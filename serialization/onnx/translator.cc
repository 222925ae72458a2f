#include "graft/serialization/onnx/translator.h"

#include <algorithm>

#include "graft/graph/suggestion.h"
#include "graft/opr/io.h"
#include "graft/serialization/onnx/converter_table.h"
#include "graft/serialization/onnx/node_order.h"

namespace graft::serialization::onnx {
namespace {

// Graphs that are passed to functions as attributes can nest deeper than the file shows.
constexpr int deepest_graph = 200;

const OnnxConverter* find_converter(const Node& node, bool is_function) {
  const ConverterTable::Key key{node.domain, node.op_type};
  const OnnxConverter* registered = find_registered_converter(key);
  return registered != nullptr || is_function ? registered : built_in_converters().find(key);
}

bool has_placeholder(const std::vector<Value>& values) {
  return std::ranges::any_of(values, &Value::is_placeholder);
}

// "consumed_inputs" was a hint about memory, and two underscores mark a tool's own notes.
bool is_only_a_hint(std::string_view attribute) {
  return attribute == "consumed_inputs" || attribute.starts_with("__");
}

void check_all_was_read(Call& call) {
  for (const auto& [name, attribute] : call.attributes) {
    if (!call.read_attributes.contains(name) && !is_only_a_hint(name)) OnnxNode(call).refuse(name);
  }
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    GRAFT_CHECK(!call.inputs[i] || call.read_inputs[i], "expected no input ", i, " at opset ",
                call.scope.opset(call.node.domain), ", got ", quote(call.node.inputs[i]));
  }
}

// graft's own operators have put the node's name before their messages already.
void name_the_node(Error& error, const Node& node, const std::string& name) {
  const std::string_view message = error.what();
  const std::string suffix = cat(' ', quote(name), ": ");
  if (!message.starts_with(operator_name(node) + suffix)) {
    error.add_context(cat(operator_name(node), ' ', quote(name)));
  }
}

}  // namespace

std::string operator_name(const Node& node) {
  return printable(node.domain.empty() ? node.op_type : cat(node.domain, '.', node.op_type));
}

Translator::Translator(const Model& model, const InputFile& file, const ImportOptions& options,
                       ComputingGraph& graph)
    : file_(file),
      options_(options),
      graph_(graph),
      decoder_(file, TensorDecoder::Memory::Shared),
      functions_(model) {}

void Translator::warn(std::string_view kind, const std::string& message) {
  if (warned_.emplace(kind).second && options_.warn)
    options_.warn(cat(file_.name(), ": ", message));
}

Value Translator::placeholder() {
  if (!placeholder_) {
    placeholder_ = opr::Host2DeviceCopy::make(graph_, TensorType{DType::Float32, Shape::unknown()});
  }
  return {.var = placeholder_, .is_placeholder = true};
}

void Translator::define_initializers(const Graph& graph, Scope& scope) {
  for (size_t i = 0; i < graph.initializers.size(); ++i) {
    const StoredTensor& stored = graph.initializers[i];
    if (stored.name.empty()) fail<FileError>("initializer ", i, " has no name");
    if (!scope.defines(stored.name)) {
      scope.define(stored.name, {.pending = &stored});
    } else if (Value* earlier = scope.find(stored.name); earlier->pending != nullptr) {
      warn("initializer",
           cat("the initializer ", quote(stored.name), " is stored twice; the last one counts"));
      earlier->pending = &stored;
    }
  }
}

Value Translator::look_up(const std::string& name, Scope& scope) {
  Value* value = scope.find(name);
  if (value == nullptr) {
    fail<FileError>("nothing defines the tensor ", quote(name),
                    suggestion(name, scope.visible_names()));
  }
  if (value->pending == nullptr) return *value;
  try {
    *value = {opr::ImmutableTensor::adopt(graph_, decode(*value->pending), scope.qualified(name))};
  } catch (const UnsupportedError& error) {
    refuse(error.what());
    *value = placeholder();
  } catch (Error& error) {
    error.add_context(cat("initializer ", quote(name)));
    throw;
  }
  return *value;
}

std::vector<Value> Translator::translate(const Graph& graph, Scope& scope) {
  if (depth_ >= deepest_graph)
    fail<FileError>("its graphs are nested more than ", deepest_graph, " deep");
  const std::vector<const Node*> order = order_nodes(graph);
  if (!std::ranges::is_sorted(order)) warn("order", "its nodes are stored out of order");
  ++depth_;
  const std::unique_ptr<int, void (*)(int*)> leave(&depth_, [](int* depth) { --*depth; });
  for (const Node* node : order) {
    try {
      translate(*node, scope);
    } catch (Error& error) {
      name_the_node(error, *node, scope.qualified(node->label()));
      throw;
    }
  }
  std::vector<Value> outputs;
  for (const Port& output : graph.outputs) outputs.push_back(look_up(output.name, scope));
  return outputs;
}

void Translator::translate(const Node& node, Scope& scope) {
  if (node.op_type.empty()) fail<FileError>("the node has no operator type");
  if (!scope.opsets().contains(node.domain) && !node.domain.empty()) {
    warn("domain", cat("it declares no opset for the domain ", quote(node.domain), "; assuming 1"));
  }
  std::vector<Value> inputs;
  for (const std::string& name : node.inputs) {
    inputs.push_back(name.empty() ? Value() : look_up(name, scope));
  }
  std::vector<Value> outputs(node.outputs.size());
  const Function* function = functions_.find(node);
  if (const OnnxConverter* converter = find_converter(node, function != nullptr)) {
    outputs = convert(node, scope, inputs, *converter);
  } else if (function != nullptr) {
    outputs = expand(node, scope, inputs, *function);
  } else {
    refuse_unknown_operators(node);
    std::ranges::fill(outputs, placeholder());
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    GRAFT_CHECK(i < outputs.size() && outputs[i].var, "expected no output ", i, ", got ",
                quote(node.outputs[i]));
    if (!outputs[i].is_placeholder) outputs[i].var->add_name(scope.qualified(node.outputs[i]));
    scope.define(node.outputs[i], outputs[i]);
  }
}

std::vector<Value> Translator::convert(const Node& node, Scope& scope,
                                       const std::vector<Value>& inputs,
                                       const OnnxConverter& converter) {
  Call call{*this, scope, node, scope.attributes_of(node)};
  for (const Value& input : inputs) call.inputs.push_back(input.var);
  call.read_inputs.resize(inputs.size());
  call.is_guess = has_placeholder(inputs);
  std::vector<Value> outputs;
  try {
    const ComputingGraph::Origin origin(graph_, scope.qualified(node.label()));
    OnnxNode context(call);
    for (const SymbolVar output : converter(context)) outputs.push_back({output});
    check_all_was_read(call);
    if (!call.is_guess && !call.is_refused) return outputs;
  } catch (const UnsupportedError& error) {
    if (!call.is_guess && !call.is_refused) refuse(error.what());
    for (const Graph* subgraph : subgraphs_of(node)) {
      for (const Node& inner : subgraph->nodes) refuse_unknown_operators(inner);
    }
  } catch (const Error&) {
    if (refusals_.empty()) throw;
  }
  return {node.outputs.size(), placeholder()};
}

std::vector<Value> Translator::expand(const Node& node, Scope& scope,
                                      const std::vector<Value>& inputs, const Function& function) {
  const Graph& body = function.body;
  GRAFT_CHECK(inputs.size() <= body.inputs.size(), "expected at most ", body.inputs.size(),
              " inputs, got ", inputs.size());
  BoundAttributes arguments = scope.attributes_of(node);
  for (const auto& [name, attribute] : arguments) {
    const bool is_declared = std::ranges::count(function.attributes_without_default, name) > 0 ||
                             std::ranges::count(function.defaults, name, &Attribute::name) > 0;
    if (!is_declared && !is_only_a_hint(name)) {
      refuse(cat(operator_name(node), " with the attribute ", quote(name)));
    }
  }
  for (const Attribute& fallback : function.defaults)
    arguments.emplace_back(fallback.name, &fallback);
  Opsets opsets = function.opsets;
  if (options_.opset) opsets.erase("");
  opsets.insert(scope.opsets().begin(), scope.opsets().end());
  Scope inner(std::move(opsets), scope.qualified(node.label()) + '/', std::move(arguments));
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    inner.define(body.inputs[i].name, i < inputs.size() ? inputs[i] : Value());
  }
  return translate(body, inner);
}

// For a node that is not converted, so that one error still names all that is missing inside it.
void Translator::refuse_unknown_operators(const Node& node) {
  if (functions_.find(node) == nullptr && find_converter(node, false) == nullptr) {
    refuse(operator_name(node));
  }
  for (const Graph* subgraph : subgraphs_of(node)) {
    for (const Node& inner : subgraph->nodes) refuse_unknown_operators(inner);
  }
}

}  // namespace graft::serialization::onnx
