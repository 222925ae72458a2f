#pragma once

#include "graft/graph/operator.h"

namespace graft::opr {

/// Repeats `x` to the shape that it and `shape`, a list of sizes, broadcast to by NumPy's rules.
class Broadcast final : public OperatorOf<Broadcast> {
 public:
  static constexpr Signature signature{"Broadcast", "x, shape", "Repeats a tensor along axes."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar shape, const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {Traits::Kind::Movement}; }
  Use use(size_t input) const override { return input == 0 ? Use::Data : Use::Value; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

/// `x` broadcast to the shape of `like`, or itself where the shapes are sure to be equal.
SymbolVar broadcast_like(SymbolVar x, SymbolVar like);

/// Zeros of the type and shape of `like`.
SymbolVar zeros_like(SymbolVar like);

}  // namespace graft::opr
