// Internal. What the pass `lower_quantized` puts between the products, so that tensors stay in 8
// bits.
#pragma once

#include "graft/dnn/quantized_elemwise.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// As `dnn::QuantizedElemwise` says.
class QuantizedElemwise final
    : public OperatorOf<QuantizedElemwise, dnn::QuantizedElemwise::Param> {
 public:
  static constexpr Signature signature{"QuantizedElemwise", "x, residual?",
                                       "Rescales, adds and activates 8-bit integers."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(const SymbolVarArray& inputs, const Param& param,
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// As `dnn::QuantizedPooling` says.
class QuantizedPooling final : public OperatorOf<QuantizedPooling, dnn::QuantizedPooling::Param> {
 public:
  static constexpr Signature signature{"QuantizedPooling", "x", "Averages 8-bit integers."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const Param& param, const OperatorNodeConfig& config = {});
  /// True for an average over a window that is not too large.
  static bool takes(const dnn::Pooling::Param& pooling);

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
  void channels_last(ChannelsLast& layout) const override;
};

}  // namespace graft::opr
