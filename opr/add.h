#pragma once

#include "graft/dnn/add.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// `(a + b) + m` on two tensors of one shape and type. For broadcasting, write `a + b`.
class Add final : public OperatorOf<Add, dnn::Add::Param> {
 public:
  static constexpr Signature signature{"Add", "a, b", "(a + b) + m, on tensors of one shape."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar a, SymbolVar b, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {Traits::Kind::Elementwise, true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
  bool write_formula(Formula& formula) const override;
};

/// MegEngine's name.
using AddForward = Add;

}  // namespace graft::opr
