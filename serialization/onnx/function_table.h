#pragma once

#include <tuple>

#include "graft/serialization/onnx/model.h"

namespace graft::serialization::onnx {

/// The operators that a model defines for itself.
class FunctionTable {
 public:
  /// Throws `FileError` if the calls from the model's graph recurse, or expand beyond reason.
  explicit FunctionTable(const Model& model);

  /// The function that `node` calls, or null.
  const Function* find(const Node& node) const;
  /// Those of the model, with each call of a function counted.
  size_t nr_nodes() const { return nr_nodes_; }

 private:
  struct Extent {
    size_t nodes = 0;
    int depth = 0;
  };
  Extent measure(const Graph& graph, int depth);
  Extent measure(const Function& function, int depth);

  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  std::map<Key, const Function*> functions_;
  // Empty while a function is being measured.
  std::map<const Function*, std::optional<Extent>> extents_;
  size_t nr_nodes_ = 0;
};

}  // namespace graft::serialization::onnx
