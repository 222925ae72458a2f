#include "graft/serialization/onnx/translator.h"

#include <algorithm>

#include "graft/graph/error_context.h"
#include "graft/graph/suggestion.h"
#include "graft/opr/io.h"
#include "graft/serialization/limits.h"
#include "graft/serialization/onnx/converter_table.h"
#include "graft/serialization/onnx/node_order.h"
#include "graft/serialization/onnx/ops/structural.h"

namespace graft::serialization::onnx {
namespace {

// Graphs that are passed to functions as attributes can nest deeper than the file shows.
constexpr int deepest_graph = 2 * max_nesting;

using Conversion = std::function<ValueList(Call&, OnnxNode&)>;

// A node that cannot be converted may hold more that is unsupported.
void survey_subgraphs(Call& call) {
  for (const Graph* graph : subgraphs_of(call.node)) {
    call.apply(*graph, ValueList(graph->inputs.size(), call.translator.placeholder()));
  }
}

Conversion find_conversion(const Node& node, bool is_function) {
  const ConverterTable::Key key{node.domain, node.op_type};
  const OnnxConverter* converter = find_registered_converter(key);
  if (converter == nullptr && !is_function) converter = built_in_converters().find(key);
  if (converter != nullptr) {
    return [converter](Call& /*call*/, OnnxNode& context) {
      ValueList outputs;
      for (const SymbolVar output : (*converter)(context)) {
        if (!output && context.wants_output(outputs.size())) break;
        outputs.push_back({output});
      }
      return outputs;
    };
  }
  const auto structural = structural_converters().find(node.op_type);
  if (is_function || !node.domain.empty() || structural == structural_converters().end()) return {};
  return [convert = structural->second](Call& call, OnnxNode& context) {
    if (!call.is_guess) return convert(call, context);
    survey_subgraphs(call);
    for (const auto& attribute : call.attributes) context.ignore(attribute.first);
    return ValueList();
  };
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
    GRAFT_CHECK(call.inputs[i].is_nothing() || call.read_inputs[i], "expected no input ", i,
                " at opset ", call.scope.opset(call.node.domain), ", got ",
                quote(call.node.inputs[i]));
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

const Value& Call::value(size_t index) {
  static const Value nothing;
  if (index >= inputs.size()) return nothing;
  read_inputs[index] = true;
  return inputs[index];
}

ValueList Call::values_from(size_t first) {
  ValueList values;
  for (size_t i = first; i < inputs.size(); ++i) values.push_back(value(i));
  return values;
}

const Graph& Call::subgraph(std::string_view name) {
  const Attribute* attribute = find_bound(attributes, name);
  using Held = std::shared_ptr<const Graph>;
  GRAFT_CHECK(attribute != nullptr && std::holds_alternative<Held>(attribute->value),
              "expected a graph as the attribute ", quote(name), ", got ",
              attribute == nullptr ? "none" : "something else");
  read_attributes.emplace(name);
  return *std::get<Held>(attribute->value);
}

ValueList Call::apply(const Graph& graph, const ValueList& arguments) {
  GRAFT_CHECK(graph.inputs.size() == arguments.size(), "expected a graph with ", arguments.size(),
              " inputs, got ", graph.inputs.size());
  Scope inner(&scope);
  for (size_t i = 0; i < arguments.size(); ++i) inner.define(graph.inputs[i].name, arguments[i]);
  translator.define_initializers(graph, inner);
  ValueList outputs = translator.translate(graph, inner);
  is_guess = is_guess || has_placeholder(outputs);
  return outputs;
}

Translator::Translator(const Model& model, const InputFile& file, const ImportOptions& options,
                       ComputingGraph& graph)
    : file_(file),
      options_(options),
      graph_(graph),
      decoder_(file, TensorDecoder::Memory::Shared),
      functions_(model) {}

void Translator::within(Body& body, const std::function<void()>& build) {
  const auto leave = [outer = body_](Body** current) { *current = outer; };
  const std::unique_ptr<Body*, decltype(leave)> guard(&body_, leave);
  body_ = &body;
  build();
}

Value Translator::local(const Value& value) const {
  return body_ == nullptr ? value : value.transformed([&](SymbolVar var) { return local(var); });
}

void Translator::count_translation(const Graph& graph) {
  // A small model may nest its loops deeply.
  constexpr size_t fewest_nodes = 200;
  nr_translated_ += 1 + graph.nodes.size();
  if (nr_translated_ > max_translations * std::max(functions_.nr_nodes(), fewest_nodes)) {
    fail<FileError>(
        "its nested loops or graph attributes would have each node translated more than ",
        max_translations, " times");
  }
}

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
      scope.define(stored.name, {.pending = &stored, .home = &this->graph()});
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
  if (value->pending == nullptr) return local(*value);
  try {
    *value = {
        opr::ImmutableTensor::adopt(*value->home, decode(*value->pending), scope.qualified(name))};
  } catch (const UnsupportedError& error) {
    refuse(error.what());
    *value = placeholder();
  } catch (Error& error) {
    error.add_context(cat("initializer ", quote(name)));
    throw;
  }
  return local(*value);
}

std::vector<Value> Translator::translate(const Graph& graph, Scope& scope) {
  if (depth_ >= deepest_graph)
    fail<FileError>("its graphs are nested more than ", deepest_graph, " deep");
  count_translation(graph);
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
  if (const Conversion conversion = find_conversion(node, function != nullptr)) {
    Call call{*this, scope, node, scope.attributes_of(node), inputs};
    outputs = convert(call, [&](OnnxNode& context) { return conversion(call, context); });
  } else if (function != nullptr) {
    outputs = expand(node, scope, inputs, *function);
  } else {
    refuse_unknown_operators(node);
    std::ranges::fill(outputs, placeholder());
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    GRAFT_CHECK(i < outputs.size(), "expected no output ", i, ", got ", quote(node.outputs[i]));
    if (outputs[i].is_tensor() && !outputs[i].is_placeholder)
      outputs[i].var->add_name(scope.qualified(node.outputs[i]));
    scope.define(node.outputs[i], outputs[i]);
  }
}

std::vector<Value> Translator::convert(Call& call,
                                       const std::function<ValueList(OnnxNode&)>& converter) {
  const Node& node = call.node;
  call.read_inputs.resize(call.inputs.size());
  call.is_guess = has_placeholder(call.inputs);
  try {
    const ComputingGraph::Origin origin(graph(), call.scope.qualified(node.label()));
    OnnxNode context(call);
    ValueList outputs = converter(context);
    check_all_was_read(call);
    if (!call.is_guess && !call.is_refused) return outputs;
  } catch (const UnsupportedError& error) {
    if (!call.is_guess && !call.is_refused) refuse(error.what());
    for (const Graph* subgraph : subgraphs_of(node)) {
      for (const Node& inner : subgraph->nodes) refuse_unknown_operators(inner);
    }
  } catch (const AbortedError&) {
    throw;
  } catch (const Error&) {
    if (refusals_.empty()) throw;
  } catch (...) {
    rethrow_at("its converter");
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
  if (functions_.find(node) == nullptr && !find_conversion(node, false)) {
    refuse(operator_name(node));
  }
  for (const Graph* subgraph : subgraphs_of(node)) {
    for (const Node& inner : subgraph->nodes) refuse_unknown_operators(inner);
  }
}

}  // namespace graft::serialization::onnx
