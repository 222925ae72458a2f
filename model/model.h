// The short path: running a model's file.
//
//   Model model = Model::open("mnist.onnx");
//   const NamedTensors outputs = model.run({{"image", load_tensor("seven.npy")}});
//   const float* scores = outputs["scores"].ptr<float>();
#pragma once

#include <filesystem>
#include <span>

#include "graft/graph/context.h"
#include "graft/model/interface.h"
#include "graft/model/named_tensors.h"

namespace graft {

/// How `Model::open` reads, cuts and compiles a file.
struct ModelOptions {
  /// The shapes and types of the file's inputs, and where warnings go.
  serialization::ImportOptions reading;
  /// Inner tensors to feed instead of computing them. Inputs that are then not needed go.
  std::vector<std::string> inputs;
  /// Any named tensors, in place of the file's outputs.
  std::vector<std::string> outputs;
  /// Threads, the optimization level and the choice of algorithms.
  CompileOptions compile;
};

/// A compiled network with one context. One thread at a time runs it; `clone` serves another.
class Model {
 public:
  /// Reads any format, known by its content, from a file or from the folder that holds it.
  static Model open(const std::filesystem::path& path, const ModelOptions& options = {});
  /// The bytes need not outlive the call.
  static Model open(std::span<const std::byte> bytes, const ModelOptions& options = {});
  explicit Model(const Network& network, const CompileOptions& options = {});

  /// The same model with a context of its own. Weights and plans are shared.
  Model clone() const;

  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }
  const std::map<std::string, std::string>& metadata() const { return network_.metadata; }
  /// The graph before optimization.
  const Network& network() const { return network_; }

  /// Takes a tensor for each input, and gives the outputs in the model's order. Later runs leave
  /// them as they are.
  NamedTensors run(const NamedTensors& inputs);

  /// The first half of `run`, for those who go on with the context.
  void set_inputs(const NamedTensors& inputs);
  /// For runs that allocate nothing, the caller's own buffers, streams and observers.
  Context& context() { return context_; }

  /// Writes the graph before optimization, in the format that the extension names: ".graft" or
  /// ".onnx".
  void save(const std::filesystem::path& path) const;

 private:
  Model(Network network, Context context);

  Network network_;
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  Context context_;
};

}  // namespace graft
