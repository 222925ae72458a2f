// An ONNX file as plain structures, which keep protobuf out of the rest of the importer. Weights
// are views of the file's bytes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "graft/graph/shape.h"

namespace graft::serialization::onnx {

using Bytes = std::span<const std::byte>;

/// A tensor whose elements have not been checked or decoded.
struct StoredTensor {
  std::string name;
  /// A `TensorProto.DataType`.
  int64_t element_type = 0;
  std::vector<int64_t> sizes;
  /// The elements are these little-endian bytes, joined,
  std::vector<Bytes> chunks;
  /// or the low bits of these,
  std::vector<int64_t> words;
  /// or lie in the file that these entries describe,
  std::optional<std::map<std::string, std::string>> external;
  /// or are zero except as these two tensors say: the values, then their indices.
  std::vector<StoredTensor> sparse;
};

struct Graph;

struct Attribute {
  /// `std::monostate` is a kind that no converter reads.
  using Value = std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>,
                             std::vector<float>, std::vector<std::string>,
                             std::shared_ptr<const StoredTensor>, std::shared_ptr<const Graph>>;

  std::string name;
  Value value;
  /// In a function: the caller's attribute that supplies the value.
  std::string reference;
};

struct Node {
  std::string name;
  /// Empty for the default domain.
  std::string domain;
  std::string op_type;
  std::string overload;
  /// An empty name stands for one that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;

  /// What users call it: its name, or else its first output's.
  const std::string& label() const { return name.empty() && !outputs.empty() ? outputs[0] : name; }
};

/// An input or an output of a graph.
struct Port {
  std::string name;
  /// "sequence", "map" and so on. Empty for a tensor.
  std::string_view container;
  /// 0 where none is declared.
  int64_t element_type = 0;
  Shape shape = Shape::unknown();
};

struct Graph {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<StoredTensor> initializers;
  std::vector<Node> nodes;
};

/// Versions by domain.
using Opsets = std::map<std::string, int64_t>;

/// An operator that the model defines.
struct Function {
  std::string domain;
  std::string name;
  std::string overload;
  Opsets opsets;
  std::vector<std::string> attributes_without_default;
  std::vector<Attribute> defaults;
  Graph body;
};

struct Model {
  Opsets opsets;
  std::map<std::string, std::string> metadata;
  /// Null if the file has none.
  std::unique_ptr<Graph> graph;
  std::vector<Function> functions;
};

/// "ai.onnx" is another name of the default domain.
inline std::string canonical_domain(std::string_view domain) {
  return std::string(domain == "ai.onnx" ? "" : domain);
}

}  // namespace graft::serialization::onnx
