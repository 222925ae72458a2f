#pragma once

#include "graft/dnn/add_update.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// Sets a parameter to `alpha * parameter + beta * delta + bias` on each run of a function that has
/// this node's result among its outputs. The result is the new value. Every other reader of
/// `parameter` in that function sees the old one.
class AddUpdate final : public OperatorOf<AddUpdate, dnn::AddUpdate::Param> {
 public:
  static constexpr Signature signature{"AddUpdate", "parameter, delta",
                                       "Updates a parameter in place."};
  using OperatorOf::OperatorOf;

  /// `parameter` is a `SharedDeviceTensor`, and `delta` broadcasts to it.
  static SymbolVar make(SymbolVar parameter, SymbolVar delta, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {.updates_parameter = true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
};

}  // namespace graft::opr
