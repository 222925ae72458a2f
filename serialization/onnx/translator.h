// Turns the nodes of a model into graft's, and gathers everything that it cannot.
#pragma once

#include <set>

#include "graft/serialization/import_options.h"
#include "graft/serialization/importing/refusals.h"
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
  SymbolVarArray inputs;
  std::set<std::string, std::less<>> read_attributes;
  std::vector<bool> read_inputs;
  /// An input is a placeholder, so an error says nothing about this node.
  bool is_guess = false;
  bool is_refused = false;
};

class Translator {
 public:
  Translator(const Model& model, const InputFile& file, const ImportOptions& options,
             ComputingGraph& graph);

  ComputingGraph& graph() const { return graph_; }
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
  Value look_up(const std::string& name, Scope& scope);
  void translate(const Node& node, Scope& scope);
  std::vector<Value> convert(const Node& node, Scope& scope, const std::vector<Value>& inputs,
                             const OnnxConverter& converter);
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
  int depth_ = 0;
};

/// For messages: "Conv", or "com.example.Scale".
std::string operator_name(const Node& node);

}  // namespace graft::serialization::onnx
