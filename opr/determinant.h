#pragma once

#include "graft/graph/operator.h"

namespace graft::opr {

/// The determinants of the matrices in the last two axes. The gradient is made of minors, which is
/// right for singular matrices too, but suits only small ones: it takes n^5 steps.
class Determinant final : public OperatorOf<Determinant> {
 public:
  static constexpr Signature signature{"Determinant", "x", "The determinants of square matrices."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

}  // namespace graft::opr
