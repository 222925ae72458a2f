#pragma once

#include "graft/dnn/layer_norm.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// Layer or RMS normalization along the last axis, as `dnn::LayerNorm` says.
class LayerNorm final : public OperatorOf<LayerNorm, dnn::LayerNorm::Param> {
 public:
  static constexpr Signature signature{"LayerNorm", "x, scale?, bias?",
                                       "Normalizes along the last axis."};
  using OperatorOf::OperatorOf;

  /// `bias` may be null, and then `scale` too.
  static SymbolVar make(SymbolVar x, SymbolVar scale = {}, SymbolVar bias = {},
                        const Param& param = {}, const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

}  // namespace graft::opr
