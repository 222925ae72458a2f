// The nodes and variables of a graph, which owns them. Only their names ever change.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graft/dnn/error.h"
#include "graft/graph/inference.h"

namespace graft {

class ComputingGraph;
class Operator;
class OperatorNode;

/// One output of a node.
class VarNode {
 public:
  OperatorNode* owner_opr() const { return owner_; }
  ComputingGraph* owner_graph() const;
  /// Its place among the owner's outputs.
  size_t index() const { return index_; }
  /// Counts the graph's variables from 0.
  size_t id() const { return id_; }

  /// What holds on every run.
  const Facts& facts() const { return facts_; }
  /// Internal. What holds for the tensors that the graph's inputs had when they were made.
  const Facts& example() const { return example_ != nullptr ? *example_ : facts_; }

  /// The names that users gave it, the main one first. Equal nodes merge, so there may be several.
  const std::vector<std::string>& names() const { return names_; }
  /// The main name, or one made from the owner's.
  std::string name() const;
  void add_name(std::string_view name);
  /// Adds `name`, as the main one.
  void rename(std::string_view name);

 private:
  friend class ComputingGraph;

  OperatorNode* owner_ = nullptr;
  size_t index_ = 0;
  size_t id_ = 0;
  Facts facts_;
  std::unique_ptr<Facts> example_;
  std::vector<std::string> names_;
};

/// A handle to a variable, valid while its graph lives. It may be null.
class SymbolVar {
 public:
  SymbolVar() = default;
  /// A template, so that a literal 0, as in the list of axes `{0}`, is not taken for a variable.
  template <std::same_as<VarNode> Node>
  SymbolVar(Node* node) : node_(node) {}

  VarNode* node() const { return node_; }
  explicit operator bool() const { return node_ != nullptr; }
  friend bool operator==(SymbolVar a, SymbolVar b) = default;

  /// These throw on a null handle.
  VarNode* operator->() const;
  ComputingGraph& graph() const { return *(*this)->owner_graph(); }
  OperatorNode& owner() const { return *(*this)->owner_opr(); }
  std::string name() const { return (*this)->name(); }
  const SymbolVar& rename(std::string_view name) const;

  /// What holds on every run.
  const TensorType& type() const { return (*this)->facts().type; }
  DType dtype() const { return type().dtype; }
  /// The elements if the variable is a constant, or null.
  const HostTensorND* constant() const { return (*this)->facts().tensor; }
  /// The shape for the tensors that the inputs were made with. Throws if that does not settle it.
  TensorShape shape() const { return (*this)->example().type.shape.known(); }

  /// MegEngine's shorthands, which the operator library defines.
  SymbolVar reshape(const TensorShape& shape) const;
  SymbolVar reshape(SymbolVar shape) const;
  SymbolVar broadcast(const TensorShape& shape) const;
  SymbolVar broadcast(SymbolVar shape) const;
  SymbolVar flatten() const;
  SymbolVar symshape() const;
  /// A rank-0 constant of this variable's type.
  SymbolVar make_scalar(double value) const;

 private:
  VarNode* node_ = nullptr;
};

/// Variables in order, such as a node's inputs.
using SymbolVarArray = std::vector<SymbolVar>;

/// The last argument of every `make`.
class OperatorNodeConfig {
 public:
  OperatorNodeConfig() = default;
  OperatorNodeConfig(std::string name) : name_(std::move(name)) {}
  OperatorNodeConfig(const char* name) : name_(name) {}

  const std::string& name() const { return name_; }
  OperatorNodeConfig& name(std::string name) {
    name_ = std::move(name);
    return *this;
  }

 private:
  std::string name_;
};

// GCC takes a reference to a node for a dangling one whenever the call had a temporary argument.
#if __has_cpp_attribute(gnu::no_dangling)
#define GRAFT_OWNED_BY_GRAPH [[gnu::no_dangling]]
#else
#define GRAFT_OWNED_BY_GRAPH
#endif

/// An operator applied to inputs.
class GRAFT_OWNED_BY_GRAPH OperatorNode {
 public:
  ComputingGraph* owner_graph() const { return graph_; }
  /// Counts the graph's nodes from 0. A node's inputs come from nodes with smaller ids.
  size_t id() const { return id_; }
  /// Internal. Nodes run in this order where their inputs allow. A replacement inherits it.
  size_t sequence() const { return sequence_; }

  /// As the user or the imported file named it. May be empty, and need not be unique.
  const std::string& name() const { return name_; }
  /// For messages: "Convolution 'conv1'".
  std::string to_string() const;

  const Operator& op() const { return *op_; }
  const std::shared_ptr<const Operator>& shared_op() const { return op_; }
  std::string_view type_name() const;

  const SymbolVarArray& inputs() const { return inputs_; }
  const SymbolVarArray& outputs() const { return outputs_; }
  SymbolVar input(size_t index) const { return inputs_.at(index); }
  SymbolVar output(size_t index = 0) const { return outputs_.at(index); }

  /// The operator as `Op`, or null.
  template <class Op>
  const Op* try_cast_final() const {
    return dynamic_cast<const Op*>(op_.get());
  }
  template <class Op>
  bool same_type() const {
    return try_cast_final<Op>() != nullptr;
  }
  template <class Op>
  const Op& cast_final_safe() const {
    GRAFT_CHECK(same_type<Op>(), "expected a ", Op::signature.name, " node, got ", *this);
    return *try_cast_final<Op>();
  }

 private:
  friend class ComputingGraph;

  ComputingGraph* graph_ = nullptr;
  size_t id_ = 0;
  size_t sequence_ = 0;
  std::string name_;
  std::shared_ptr<const Operator> op_;
  SymbolVarArray inputs_;
  SymbolVarArray outputs_;
};

#undef GRAFT_OWNED_BY_GRAPH

}  // namespace graft
