#pragma once

#include "graft/dnn/elemwise.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// One function of each element, on inputs that broadcast by NumPy's rules. `dnn::Elemwise` lists
/// the functions, and "graft/opr/arithmetic.h" has short spellings.
class Elemwise final : public OperatorOf<Elemwise, dnn::Elemwise::Param> {
 public:
  static constexpr Signature signature{"Elemwise", "a, b?, c?",
                                       "A function of each element, with broadcasting."};
  using Mode = dnn::Elemwise::Mode;
  using OperatorOf::OperatorOf;

  static SymbolVar make(const SymbolVarArray& inputs, const Param& param,
                        const OperatorNodeConfig& config = {});
  static SymbolVar make(const SymbolVarArray& inputs, Mode mode,
                        const OperatorNodeConfig& config = {}) {
    return make(inputs, Param{mode}, config);
  }

 private:
  std::string title() const override;
  Traits traits() const override;
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Values infer_values(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
  bool write_formula(Formula& formula) const override;
};

}  // namespace graft::opr
