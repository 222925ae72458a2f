// Branches and loops. Their bodies are subgraphs, and what a body needs from outside is an input of
// the node.
#pragma once

#include "graft/graph/operator.h"

namespace graft::opr {

/// Builds the outputs of a body from its inputs, in their graph.
using BodyBuilder = std::function<SymbolVarArray(const SymbolVarArray& inputs)>;

/// The subgraph that `build` makes from inputs of these types.
Subgraph make_subgraph(const std::vector<TensorType>& types, const BodyBuilder& build);

struct IfParam {
  Subgraph then_branch;
  Subgraph else_branch;

  void fields(auto&& field) {
    field("then_branch", then_branch);
    field("else_branch", else_branch);
  }
};

/// Runs one of two branches on `inputs`, by a bool with one element. The branches' outputs have the
/// same types, and any shapes. Only the branch that is taken has to suit the inputs' shapes.
class If final : public OperatorOf<If, IfParam> {
 public:
  static constexpr Signature signature{"If", "condition, inputs?...", "Runs one of two branches."};
  using OperatorOf::OperatorOf;

  static SymbolVarArray make(SymbolVar condition, const SymbolVarArray& inputs, const Param& param,
                             const OperatorNodeConfig& config = {});
  static SymbolVarArray make(SymbolVar condition, const SymbolVarArray& inputs,
                             const BodyBuilder& then_branch, const BodyBuilder& else_branch,
                             const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {.stateful = is_stateful_, .dynamic_shapes = true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  bool has_state() const;

  bool is_stateful_ = has_state();
};

struct LoopParam {
  /// From (iteration, carried..., captured...) to (condition, carried..., collected...). The
  /// iteration is a rank-0 int64, and the condition a bool with one element.
  Subgraph body;
  int64_t nr_carried = 0;

  void fields(auto&& field) {
    field("body", body);
    field("nr_carried", nr_carried);
  }
};

/// Runs a body while the condition holds, at most `count` times. The first `nr_carried` of `inputs`
/// start the values that each iteration hands to the next, whose shapes may change; the others are
/// the same for all. The outputs are the last carried values, and then each collected one stacked
/// along a new first axis.
class Loop final : public OperatorOf<Loop, LoopParam> {
 public:
  static constexpr Signature signature{"Loop", "count, condition, inputs?...",
                                       "Runs a body repeatedly."};
  using OperatorOf::OperatorOf;

  /// `count` is an int64 and `condition` a bool, each with one element.
  static SymbolVarArray make(SymbolVar count, SymbolVar condition, const SymbolVarArray& inputs,
                             const Param& param, const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {.stateful = is_stateful_, .dynamic_shapes = true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  bool has_state() const;

  bool is_stateful_ = has_state();
};

}  // namespace graft::opr
