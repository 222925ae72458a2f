#include "graft/serialization/onnx/converter.h"

#include <algorithm>

#include "graft/opr/io.h"
#include "graft/serialization/onnx/element_type.h"
#include "graft/serialization/onnx/translator.h"

namespace graft::serialization {
namespace {

std::string describe(const onnx::Attribute::Value& value) {
  constexpr size_t longest = 60;
  std::string text = std::visit(
      []<class T>(const T& held) -> std::string {
        if constexpr (std::same_as<T, std::monostate>) {
          return "a value of a rare kind";
        } else if constexpr (std::same_as<T, std::shared_ptr<const onnx::StoredTensor>>) {
          return "a tensor";
        } else if constexpr (std::same_as<T, std::shared_ptr<const onnx::Graph>>) {
          return "a graph";
        } else if constexpr (std::same_as<T, std::string>) {
          return cat('\'', held, '\'');
        } else {
          return cat(held);
        }
      },
      value);
  return printable(text.size() <= longest ? text : text.substr(0, longest) + "...");
}

template <class T>
T value_of(const onnx::Attribute* attribute, std::string_view name, std::string_view expected,
           std::optional<T> fallback = {}) {
  if (attribute == nullptr && fallback) return *fallback;
  const T* value = attribute == nullptr ? nullptr : std::get_if<T>(&attribute->value);
  GRAFT_CHECK(value != nullptr, "expected ", expected, " as the attribute ", quote(name), ", got ",
              attribute == nullptr ? "none" : describe(attribute->value));
  return *value;
}

template <class T>
bool holds(const onnx::Attribute* attribute) {
  return attribute != nullptr && std::holds_alternative<T>(attribute->value);
}

}  // namespace

const std::string& OnnxNode::op_type() const { return call_.node.op_type; }
int64_t OnnxNode::opset() const { return call_.scope.opset(call_.node.domain); }
ComputingGraph& OnnxNode::graph() const { return call_.translator.graph(); }

SymbolVar OnnxNode::optional_input(size_t index) {
  const onnx::Value& value = call_.value(index);
  return value.is_tensor() || value.is_nothing() ? value.var
                                                 : value.as_tensor(cat("input ", index));
}

SymbolVar OnnxNode::input(size_t index) {
  const SymbolVar var = optional_input(index);
  GRAFT_CHECK(var, "expected input ", index, " at opset ", opset(), ", got none");
  return var;
}

SymbolVarArray OnnxNode::inputs() {
  SymbolVarArray vars = {input(0)};
  while (vars.size() < call_.inputs.size()) vars.push_back(input(vars.size()));
  return vars;
}

size_t OnnxNode::nr_outputs() const { return call_.node.outputs.size(); }

bool OnnxNode::wants_output(size_t index) const {
  return index < nr_outputs() && !call_.node.outputs[index].empty();
}

bool OnnxNode::has(std::string_view name) const {
  return onnx::find_bound(call_.attributes, name) != nullptr;
}

const onnx::Attribute* OnnxNode::read(std::string_view name) {
  const onnx::Attribute* attribute = onnx::find_bound(call_.attributes, name);
  if (attribute != nullptr) call_.read_attributes.emplace(name);
  return attribute;
}

int64_t OnnxNode::integer(std::string_view name, std::optional<int64_t> fallback) {
  return value_of(read(name), name, "an integer", fallback);
}

float OnnxNode::real(std::string_view name, std::optional<float> fallback) {
  if (holds<int64_t>(read(name))) return static_cast<float>(integer(name));
  return value_of(read(name), name, "a number", fallback);
}

std::string OnnxNode::text(std::string_view name, std::optional<std::string_view> fallback) {
  return value_of(read(name), name, "a string", std::optional<std::string>(fallback));
}

HostTensorND OnnxNode::tensor(std::string_view name) {
  using Stored = std::shared_ptr<const onnx::StoredTensor>;
  return call_.translator.decode(*value_of<Stored>(read(name), name, "a tensor"));
}

DType OnnxNode::dtype(std::string_view name, std::optional<DType> fallback) {
  if (!has(name) && fallback) return *fallback;
  const auto code =
      holds<std::string>(read(name)) ? onnx::element_type_code(text(name)) : integer(name);
  if (code == 0 && fallback) return *fallback;
  try {
    if (code) return onnx::dtype_from_code(*code);
    refuse(name);
  } catch (const UnsupportedError& error) {
    call_.translator.refuse(error.what());
    call_.is_refused = true;
  }
  return DType::Float32;
}

bool OnnxNode::flag(std::string_view name, bool fallback) {
  const int64_t value = integer(name, fallback);
  if (value != 0 && value != 1) refuse(name);
  return value != 0;
}

std::vector<int64_t> OnnxNode::integers(std::string_view name) {
  return value_of<std::vector<int64_t>>(read(name), name, "a list of integers",
                                        std::vector<int64_t>());
}

std::vector<float> OnnxNode::reals(std::string_view name) {
  return value_of<std::vector<float>>(read(name), name, "a list of numbers", std::vector<float>());
}

std::vector<std::string> OnnxNode::texts(std::string_view name) {
  return value_of<std::vector<std::string>>(read(name), name, "a list of strings",
                                            std::vector<std::string>());
}

void OnnxNode::ignore(std::string_view name) { read(name); }

void OnnxNode::refuse(std::string_view name) {
  const onnx::Attribute* attribute = read(name);
  const std::string how = attribute == nullptr
                              ? cat(" without ", printable(name))
                              : cat(" with ", printable(name), '=', describe(attribute->value));
  call_.translator.refuse(onnx::operator_name(call_.node) + how);
  call_.is_refused = true;
}

void OnnxNode::unsupported(std::string_view what) const {
  fail<UnsupportedError>(onnx::operator_name(call_.node), ' ', what);
}

SymbolVar OnnxNode::weight(HostTensorND value) const {
  const std::string name = wants_output(0) ? call_.scope.qualified(call_.node.outputs[0]) : "";
  return opr::ImmutableTensor::adopt(graph(), std::move(value), name);
}

SymbolVarArray OnnxNode::inline_subgraph(std::string_view name, const SymbolVarArray& inputs) {
  onnx::ValueList arguments;
  for (const SymbolVar input : inputs) {
    arguments.push_back({.var = input, .is_placeholder = call_.is_guess});
  }
  SymbolVarArray outputs;
  for (const onnx::Value& output : call_.apply(call_.subgraph(name), arguments)) {
    outputs.push_back(output.as_tensor(cat("an output of ", quote(name))));
  }
  return outputs;
}

}  // namespace graft::serialization
