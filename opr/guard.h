// Internal.
#pragma once

#include "graft/graph/operator.h"

namespace graft::opr {

struct GuardParam {
  /// What the value is, for the error: "the position".
  std::string what;

  void fields(auto&& field) { field("what", what); }
};

/// `x` itself, but a run fails unless `value` lies from `low` to `high`. These three are integers
/// with one element. It lets a composition of operators say what is wrong with its inputs.
class Guard final : public OperatorOf<Guard, GuardParam> {
 public:
  static constexpr Signature signature{"Guard", "x, value, low, high",
                                       "Passes a tensor on if an integer is in its range."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar value, SymbolVar low, SymbolVar high,
                        const Param& param, const OperatorNodeConfig& config = {});

 private:
  Use use(size_t input) const override { return input == 0 ? Use::Data : Use::Value; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& /*binder*/) const override { return View(); }
  std::optional<SymbolVar> grad(const GradQuery& query) const override {
    return query.output_grad();
  }
};

}  // namespace graft::opr
