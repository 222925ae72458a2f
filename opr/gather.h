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

/// The adjoint of `Gather`: adds the slices of `grad` to zeros in the shape of `like`.
class GatherBackward final : public OperatorOf<GatherBackward, dnn::Gather::Param> {
 public:
  static constexpr Signature signature{"GatherBackward", "grad, indices, like",
                                       "The gradient of Gather."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar grad, SymbolVar indices, SymbolVar like, int64_t axis = 0,
                        const OperatorNodeConfig& config = {});

 private:
  Use use(size_t input) const override { return input == 2 ? Use::Shape : Use::Data; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

}  // namespace graft::opr
