// Wrapping parts of a graph in named nodes.
#pragma once

#include "graft/graph/pattern.h"

namespace graft {
namespace opr {

struct CompositeParam {
  /// What the body computes, such as "conv_relu". It is the node's title.
  std::string name;
  Subgraph body;

  void fields(auto&& field) {
    field("name", name);
    field("body", body);
  }
};

/// A subgraph as one node. It runs, and is differentiated, as the nodes of its body.
class Composite final : public OperatorOf<Composite, CompositeParam> {
 public:
  static constexpr Signature signature{"Composite", "inputs...", "A named subgraph."};

  /// Throws unless every node of the body is pure.
  explicit Composite(Param param);

  static SymbolVarArray make(const SymbolVarArray& inputs, const Param& param,
                             const OperatorNodeConfig& config = {});

 private:
  std::string title() const override;
  Traits traits() const override { return {.composite = true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

}  // namespace opr

/// Wraps each match of `pattern` that `check` accepts in a `Composite` called `name`, whose inputs
/// are the match's arguments. Inner values that are needed elsewhere stay outside as well. Matches
/// with a stateful node, and the bodies of composite nodes, are left alone. Returns whether any
/// match was wrapped.
bool partition(Network& network, const Pattern& pattern, const std::string& name,
               const std::function<bool(const Match&)>& check = nullptr);

}  // namespace graft
