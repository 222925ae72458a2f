// The names that the nodes of one graph, subgraph or function can see.
#pragma once

#include <unordered_map>

#include "graft/serialization/onnx/value.h"

namespace graft::serialization::onnx {

/// An attribute's value under the name that a node gives it.
using BoundAttributes = std::vector<std::pair<std::string_view, const Attribute*>>;

class Scope {
 public:
  /// For the model's graph or a function's body, which see nothing outside. `prefix` goes before
  /// the names of its nodes and tensors, and `arguments` are the attributes of the call.
  Scope(Opsets opsets, std::string prefix, BoundAttributes arguments = {});
  /// For a subgraph.
  explicit Scope(Scope* outer);

  int64_t opset(const std::string& domain) const;
  const Opsets& opsets() const { return root_->opsets_; }
  /// The name in graft's graph.
  std::string qualified(std::string_view name) const { return cat(root_->prefix_, name); }
  /// The node's attributes, with references replaced by the call's arguments or else dropped.
  BoundAttributes attributes_of(const Node& node) const;

  /// Throws if this scope has the name already. `name` must outlive the scope.
  void define(std::string_view name, const Value& value);
  bool defines(std::string_view name) const { return values_.contains(name); }
  /// Looks here and then outward. Null if there is no such name.
  Value* find(std::string_view name);
  std::vector<std::string> visible_names() const;

 private:
  Scope* outer_ = nullptr;
  const Scope* root_ = this;
  Opsets opsets_;
  std::string prefix_;
  BoundAttributes arguments_;
  std::unordered_map<std::string_view, Value> values_;
};

/// Null if there is none of that name.
const Attribute* find_bound(const BoundAttributes& attributes, std::string_view name);

}  // namespace graft::serialization::onnx
