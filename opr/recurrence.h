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
  std::string title() const override;
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

}  // namespace graft::opr
