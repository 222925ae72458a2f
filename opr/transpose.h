#pragma once

#include "graft/graph/operator.h"

namespace graft::opr {

struct TransposeParam {
  /// Axis i of the result is axis `order[i]` of the input. Negative ones count from the back.
  std::vector<int64_t> order;

  void fields(auto&& field) { field("order", order); }
};

/// Permutes axes. It copies nothing when only axes of size 1 move.
class Transpose final : public OperatorOf<Transpose, TransposeParam> {
 public:
  static constexpr Signature signature{"Transpose", "x", "Permutes axes."};

  /// Checks the order, and stores it without negative axes.
  explicit Transpose(const Param& param);

  static SymbolVar make(SymbolVar x, const std::vector<int64_t>& order,
                        const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {Traits::Kind::Movement}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

/// MegEngine's name.
using Dimshuffle = Transpose;

}  // namespace graft::opr
