#pragma once

#include "graft/dnn/optimizer_step.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// One step of SGD, Adam or AdamW, in one pass over a parameter, its gradient and the optimizer's
/// states. Like `AddUpdate`, it acts on each run of a function that has its result among the
/// outputs, and every other reader sees the old values. The node's outputs are the new parameter
/// and the new states.
class OptimizerStep final : public OperatorOf<OptimizerStep, dnn::OptimizerStep::Param> {
 public:
  static constexpr Signature signature{"OptimizerStep", "parameter, operands...",
                                       "Updates a parameter and its optimizer's states in place."};
  using OperatorOf::OperatorOf;
  using Rule = dnn::OptimizerRule;

  /// Each has one element. Nothing changes on a run whose scale or loss is not finite.
  struct Controls {
    /// Float32, like the scale and the loss.
    SymbolVar learning_rate;
    /// Int64, counting from 1. Only Adam and AdamW need it.
    SymbolVar step;
    /// Multiplies the gradient before anything else, for clipping or averaging. Null is 1.
    SymbolVar gradient_scale;
    /// May be null.
    SymbolVar loss;
  };

  /// `parameter` and the `param.nr_states()` states are `SharedDeviceTensor`s of the gradient's
  /// shape and type, which is float32 or float64. Gives the parameter's new value.
  static SymbolVar make(SymbolVar parameter, const SymbolVarArray& states, SymbolVar gradient,
                        const Controls& controls, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {.updates_parameter = true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
};

}  // namespace graft::opr
