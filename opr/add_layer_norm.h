// Internal.
#pragma once

#include "graft/opr/layer_norm.h"

namespace graft::opr {

/// `LayerNorm` of a + b, whose rows have one length, in one kernel. A pass makes these.
class AddLayerNorm final : public OperatorOf<AddLayerNorm, LayerNorm::Param> {
 public:
  static constexpr Signature signature{"AddLayerNorm", "a, b, scale?, bias?",
                                       "Normalizes a sum along the last axis."};
  using OperatorOf::OperatorOf;

  /// `bias` may be null, and then `scale` too.
  static SymbolVar make(SymbolVar a, SymbolVar b, SymbolVar scale = {}, SymbolVar bias = {},
                        const Param& param = {}, const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

}  // namespace graft::opr
