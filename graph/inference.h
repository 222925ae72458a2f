// What a shape rule may ask about its node's inputs.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graft/graph/shape.h"
#include "graft/graph/tensor.h"

namespace graft {

/// The elements of a small integer tensor, in row-major order.
using Values = std::optional<std::vector<Dim>>;

/// Tensors with more elements than this carry no `Values` through a graph.
inline constexpr int64_t max_tracked_values = 64;

/// All that is known of one tensor.
struct Facts {
  TensorType type;
  Values values;
  /// The elements, if they are at hand.
  const HostTensorND* tensor = nullptr;
};

/// A shape rule runs when its node is inserted, on whatever is known, and again for each plan. Then
/// every shape is known, and so is the tensor of every input whose use is `Use::Value`.
class Inference {
 public:
  /// Internal.
  explicit Inference(std::span<const Facts* const> inputs) : inputs_(inputs) {}

  size_t nr_inputs() const { return inputs_.size(); }
  const TensorType& type(size_t input) const { return inputs_[input]->type; }
  DType dtype(size_t input) const { return type(input).dtype; }
  const Shape& shape(size_t input) const { return type(input).shape; }

  /// The input's elements if they are at hand, or null.
  const HostTensorND* tensor(size_t input) const { return inputs_[input]->tensor; }
  /// The elements of an integer input, each a number, a symbol or unknown; nothing if not even
  /// their count is known. Throws if the input is not of an integer type.
  Values values(size_t input) const;
  /// The same, only if all are numbers.
  std::optional<std::vector<int64_t>> integers(size_t input) const;
  /// The same, for an input that lists the sizes of a shape. They may be negative.
  Shape as_shape(size_t input) const;

  /// The type that inputs [first, last) share. Throws if they do not.
  DType common_dtype(size_t first = 0, size_t last = SIZE_MAX) const;
  /// The same, and throws unless it is a floating-point type.
  DType common_float_dtype(size_t first = 0, size_t last = SIZE_MAX) const;

 private:
  std::span<const Facts* const> inputs_;
};

}  // namespace graft
