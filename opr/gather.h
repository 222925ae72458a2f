#pragma once

#include "graft/dnn/gather.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// Picks slices of `x` along an axis, as `dnn::Gather` says. A negative axis counts from the back.
class Gather final : public OperatorOf<Gather, dnn::Gather::Param> {
 public:
  static constexpr Signature signature{"Gather", "x, indices", "Picks slices along an axis."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar indices, int64_t axis = 0,
                        const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {Traits::Kind::Movement}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Values infer_values(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

}  // namespace graft::opr
