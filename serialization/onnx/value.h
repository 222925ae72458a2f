// What a name in a model stands for. graft's graphs hold only tensors, so a sequence or an optional
// is a few variables here, and nothing of it is left in the network.
#pragma once

#include <functional>

#include "graft/graph/graph.h"
#include "graft/serialization/onnx/model.h"

namespace graft::serialization::onnx {

/// A list of variables where its length is known on import, and otherwise packed into two.
struct Sequence {
  DType dtype = DType::Float32;
  SymbolVarArray items;
  /// Packed: the elements of all items, end to end.
  SymbolVar elements;
  /// Packed: an int64 row for each item, with its rank and then `max_rank` sizes, padded with 1.
  SymbolVar sizes;
  /// Packed: what holds of every item's shape, or nothing if there cannot be any.
  std::optional<Shape> item_shape;

  bool is_packed() const { return static_cast<bool>(elements); }
};

/// A tensor, a sequence, or neither: an input that is left out, or an optional that is empty.
struct Value {
  SymbolVar var;
  std::optional<Sequence> sequence;
  /// A rank-0 bool, for an optional that only a run can tell to be full or empty.
  SymbolVar presence;
  /// It depends on something unsupported, and `var` only stands in for it.
  bool is_placeholder = false;
  /// An initializer, which is decoded into the graph `home` when it is first used.
  const StoredTensor* pending = nullptr;
  ComputingGraph* home = nullptr;

  bool is_tensor() const { return var && !presence; }
  bool is_nothing() const { return !var && !sequence; }
  /// "tensor", "sequence" or "optional".
  std::string_view kind() const;
  /// These throw if it is something else, calling it `what`: "input 0".
  SymbolVar as_tensor(std::string_view what) const;
  const Sequence& as_sequence(std::string_view what) const;

  /// The same, with each of its variables replaced.
  Value transformed(const std::function<SymbolVar(SymbolVar)>& replace) const;
};

/// What holds of all the values that may pass through one port of a branch or a loop. It decides
/// which tensors they pass as.
class Form {
 public:
  explicit Form(const Value& value);

  /// Makes it cover `value` too. True if it did not before. Throws if no form covers both.
  bool widen(const Value& value);

  std::vector<TensorType> types() const;
  /// A value that it covers, as tensors of `types()`.
  SymbolVarArray flatten(const Value& value, ComputingGraph& graph) const;
  /// The reverse, which takes its tensors off the front of `parts`.
  Value take(std::span<const SymbolVar>& parts) const;

 private:
  enum class Kind : uint8_t { Nothing, Tensor, Sequence };

  Kind kind_ = Kind::Nothing;
  bool may_be_absent_ = false;
  DType dtype_ = DType::Float32;
  // Of the tensor, or of the sequence's items if it can have any.
  std::optional<Shape> shape_;
};

}  // namespace graft::serialization::onnx
