#pragma once

#include "graft/dnn/recurrence.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// The steps of a simple, GRU or LSTM layer. `dnn::Recurrence` describes the operands.
class Recurrence final : public OperatorOf<Recurrence, dnn::Recurrence::Param> {
 public:
  static constexpr Signature signature{"Recurrence", "projected, weights, state, lengths, extra",
                                       "The steps of a recurrent layer."};
  using OperatorOf::OperatorOf;

  /// Gives the hidden state at each step, and the last state.
  static SymbolVarArray make(SymbolVar projected, SymbolVar weights, SymbolVar state,
                             SymbolVar lengths, SymbolVar extra, const Param& param = {},
                             const OperatorNodeConfig& config = {});

 private:
  std::string title() const override { return cat(param().cell, "Recurrence"); }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

/// All four gradients of a `Recurrence`, as `dnn::RecurrenceBackward` says.
class RecurrenceBackward final : public OperatorOf<RecurrenceBackward, dnn::Recurrence::Param> {
 public:
  static constexpr Signature signature{
      "RecurrenceBackward", "projected, weights, state, lengths, extra, hidden_grad, state_grad",
      "The gradients of Recurrence."};
  using OperatorOf::OperatorOf;

  static SymbolVarArray make(const SymbolVarArray& inputs, const Param& param,
                             const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

}  // namespace graft::opr
