// Turns the nodes of a model into graft's, and gathers everything that it cannot.
#pragma once

#include <set>

#include "graft/serialization/import_options.h"
#include "graft/serialization/importing/refusals.h"
#include "graft/serialization/onnx/body.h"
#include "graft/serialization/onnx/converter.h"
#include "graft/serialization/onnx/function_table.h"
#include "graft/serialization/onnx/scope.h"
#include "graft/serialization/onnx/tensor_decoder.h"

namespace graft::serialization::onnx {

class Translator;

/// The state of one node's conversion, of which `OnnxNode` is the public face.
struct Call {
  Translator& translator;
  Scope& scope;
  const Node& node;
  BoundAttributes attributes;
  ValueList inputs;
  std::set<std::string, std::less<>> read_attributes;
  std::vector<bool> read_inputs;
  /// An input is a placeholder, so an error says nothing about this node.
  bool is_guess = false;
  bool is_refused = false;

  /// An input of any kind, which is nothing if it is left out.
  const Value& value(size_t index);
  ValueList values_from(size_t first);
  /// Throws unless the node has a graph as this attribute.
  const Graph& subgraph(std::string_view name);
  /// Adds the nodes of one of its graphs, which see the values around it, and gives the outputs.
  ValueList apply(const Graph& graph, const ValueList& arguments);
};

class Translator {
 public:
  Translator(const Model& model, const InputFile& file, const ImportOptions& options,
             ComputingGraph& graph);

  /// Where nodes are added: the model's graph, or that of `body()` if that is not null.
  ComputingGraph& graph() const { return body_ != nullptr ? body_->graph() : graph_; }
  Body* body() const { return body_; }
  /// Calls `build` with `body` as `body()`.
  void within(Body& body, const std::function<void()>& build);
  /// Something from any graph around `graph()`, as part of that one.
  SymbolVar local(SymbolVar var) const { return body_ != nullptr ? body_->local(var) : var; }
  Value local(const Value& value) const;

  HostTensorND decode(const StoredTensor& stored) { return decoder_.decode(stored); }

  /// Puts a graph's initializers into its scope.
  void define_initializers(const Graph& graph, Scope& scope);
  /// Adds a graph's nodes, once its scope has its inputs and initializers, and gives its outputs.
  std::vector<Value> translate(const Graph& graph, Scope& scope);

  /// Counts one more use of something that graft lacks.
  void refuse(const std::string& what) { refusals_.add(what); }
  /// Stands for a tensor that could not be made, so that the nodes after it can still be checked.
  Value placeholder();
  /// Throws one `UnsupportedError` for all that was refused, if anything was.
  void report_refusals() const { refusals_.report(); }

  /// Passes on the first warning of each `kind`.
  void warn(std::string_view kind, const std::string& message);

 private:
  void count_translation(const Graph& graph);
  Value look_up(const std::string& name, Scope& scope);
  void translate(const Node& node, Scope& scope);
  std::vector<Value> convert(Call& call, const std::function<ValueList(OnnxNode&)>& converter);
  std::vector<Value> expand(const Node& node, Scope& scope, const std::vector<Value>& inputs,
                            const Function& function);
  void refuse_unknown_operators(const Node& node);

  const InputFile& file_;
  const ImportOptions& options_;
  ComputingGraph& graph_;
  TensorDecoder decoder_;
  FunctionTable functions_;
  Refusals refusals_;
  std::set<std::string, std::less<>> warned_;
  SymbolVar placeholder_;
  Body* body_ = nullptr;
  int depth_ = 0;
  size_t nr_translated_ = 0;
};

/// For messages: "Conv", or "com.example.Scale".
std::string operator_name(const Node& node);

}  // namespace graft::serialization::onnx
