// Changing what `grad` passes back. Neither operator costs anything in a run.
#pragma once

#include "graft/opr/control_flow.h"

namespace graft::opr {

/// `x`, as a constant to `grad`.
class StopGradient final : public OperatorOf<StopGradient> {
 public:
  static constexpr Signature signature{"StopGradient", "x", "A tensor that passes no gradient."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {.composite = true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override { return inputs; }
  std::optional<SymbolVar> grad(const GradQuery& /*query*/) const override { return SymbolVar(); }
};

/// Short for `StopGradient::make`.
inline SymbolVar stop_gradient(SymbolVar x) { return StopGradient::make(x); }

struct SetGradientParam {
  /// From (the result's gradient, inputs...) to the gradient of each floating-point input.
  Subgraph rule;

  void fields(auto&& field) { field("rule", rule); }
};

/// `value`, whose gradient goes to `inputs` by a rule of the caller's instead of through the nodes
/// that computed it. `value` may be one of `inputs`.
class SetGradient final : public OperatorOf<SetGradient, SetGradientParam> {
 public:
  static constexpr Signature signature{"SetGradient", "value, inputs...",
                                       "A tensor with a gradient rule of its own."};
  using OperatorOf::OperatorOf;

  /// `rule` gets the result's gradient followed by `inputs`.
  static SymbolVar make(SymbolVar value, const SymbolVarArray& inputs, const BodyBuilder& rule,
                        const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {.composite = true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override { return {inputs[0]}; }
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

}  // namespace graft::opr
