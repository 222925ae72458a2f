// Asking shape rules about tensors outside a graph's own inference.
#pragma once

#include <functional>

#include "graft/graph/operator.h"

namespace graft {

/// The list that an `Inference` takes. `facts_of` gives each item's facts, which must outlive it.
template <class Items, class Projection = std::identity>
std::vector<const Facts*> pointers_to(const Items& items, const Projection& facts_of = {}) {
  std::vector<const Facts*> pointers;
  pointers.reserve(std::size(items));
  for (const auto& item : items) pointers.push_back(&std::invoke(facts_of, item));
  return pointers;
}

/// `Inference::values` of one tensor.
inline Values integer_values(const Facts& facts) {
  const Facts* only = &facts;
  return Inference({&only, 1}).values(0);
}

/// What the shape rule of `op` says of inputs of these types.
inline std::vector<TensorType> infer_types(const Operator& op,
                                           const std::vector<TensorType>& types) {
  std::vector<Facts> facts;
  facts.reserve(types.size());
  for (const TensorType& type : types) facts.push_back({type});
  return op.infer(Inference(pointers_to(facts)));
}

}  // namespace graft
