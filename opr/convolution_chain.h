// Internal.
#pragma once

#include "graft/dnn/convolution_chain.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// Layers in a row, as `dnn::ConvolutionChain` says. A pass makes these from separate nodes, so
/// that the images between the layers can stay in the cache.
class ConvolutionChain final : public OperatorOf<ConvolutionChain, dnn::ConvolutionChain::Param> {
 public:
  static constexpr Signature signature{"ConvolutionChain", "inputs...",
                                       "Convolutions, poolings and gates in a row."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(const SymbolVarArray& inputs, const Param& param,
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

}  // namespace graft::opr
