// Teaches the ONNX importer an operator, of any domain. The built-in ones are written this way too.
//
//   register_onnx_converter("com.example", "Scale", [](OnnxNode& node) {
//     return SymbolVarArray{node.input(0) * node.real("factor", 1)};
//   });
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "graft/graph/graph.h"

namespace graft::serialization {

namespace onnx {
struct Attribute;
struct Call;
}  // namespace onnx

/// One node of a model, as its converter sees it. It records what is asked of it: a node with an
/// attribute or an input that its converter never looked at is refused. Reading the attributes
/// first lets them be checked even where an earlier node is unsupported.
class OnnxNode {
 public:
  /// Internal.
  explicit OnnxNode(onnx::Call& call) : call_(call) {}

  const std::string& op_type() const;
  /// The version of the node's domain in the model, or 1.
  int64_t opset() const;
  ComputingGraph& graph() const;

  /// Throws if the input is left out.
  SymbolVar input(size_t index);
  /// Null if it is left out.
  SymbolVar optional_input(size_t index);
  /// All of them. Throws unless there is at least one, and none is left out.
  SymbolVarArray inputs();

  size_t nr_outputs() const;
  bool wants_output(size_t index) const;

  bool has(std::string_view name) const;
  /// These throw if the attribute is of another kind, or is missing and has no default.
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  float real(std::string_view name, std::optional<float> fallback = {});
  std::string text(std::string_view name, std::optional<std::string_view> fallback = {});
  HostTensorND tensor(std::string_view name);
  DType dtype(std::string_view name, std::optional<DType> fallback = {});
  /// An integer that must be 0 or 1.
  bool flag(std::string_view name, bool fallback = false);
  /// These are empty if the attribute is missing.
  std::vector<int64_t> integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  std::vector<std::string> texts(std::string_view name);

  /// What a string attribute stands for; the first choice if it is missing. Refuses other strings.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    const std::string value = text(name, choices.begin()->first);
    for (const auto& [spelling, meaning] : choices) {
      if (spelling == value) return meaning;
    }
    refuse(name);
    return choices.begin()->second;
  }

  /// Accepts an attribute that cannot change the result.
  void ignore(std::string_view name);
  /// Lists the attribute's value as unsupported. The converter goes on, and its result is dropped.
  void refuse(std::string_view name);
  /// Ends the conversion, and lists the operator followed by `what`: "with a varying axis".
  [[noreturn]] void unsupported(std::string_view what) const;

  /// `value` as a constant that is known by the name of output 0. Nobody may change its elements.
  SymbolVar weight(HostTensorND value) const;
  /// Adds the nodes of a graph attribute, which see the tensors around it, and gives its outputs.
  SymbolVarArray inline_subgraph(std::string_view name, const SymbolVarArray& inputs = {});

 private:
  const onnx::Attribute* read(std::string_view name);

  onnx::Call& call_;
};

/// Builds what a node computes, and returns its outputs. Those that are not wanted may be null, or
/// left off the end.
using OnnxConverter = std::function<SymbolVarArray(OnnxNode&)>;

/// `domain` is "" for the default one. The converter comes before a built-in one, and before a
/// function of the model. Throws if one has been registered for that operator already.
void register_onnx_converter(std::string_view domain, std::string_view op_type,
                             OnnxConverter converter);

/// The operators that have a converter, as (domain, type), in order.
std::vector<std::pair<std::string, std::string>> supported_onnx_operators();

}  // namespace graft::serialization
