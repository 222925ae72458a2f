#pragma once

#include "graft/dnn/scatter.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// Picks single elements, as `dnn::GatherElements` says. `make` takes indices of any integer type.
class GatherElements final : public OperatorOf<GatherElements, dnn::GatherElements::Param> {
 public:
  static constexpr Signature signature{"GatherElements", "x, indices",
                                       "Picks elements along an axis."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar indices, int64_t axis = 0,
                        const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {Traits::Kind::Movement}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

/// A copy of `x` with some elements changed, as `dnn::ScatterElements` says. Equal maxima share
/// their gradient.
class ScatterElements final : public OperatorOf<ScatterElements, dnn::ScatterElements::Param> {
 public:
  static constexpr Signature signature{"ScatterElements", "x, indices, updates",
                                       "Changes elements along an axis."};
  using Mode = dnn::ScatterMode;
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar indices, SymbolVar updates, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

}  // namespace graft::opr
