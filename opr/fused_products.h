// Internal. Products with an epilogue, which only passes make.
#pragma once

#include "graft/opr/convolution.h"
#include "graft/opr/matrix_mul.h"

namespace graft::opr {

/// activation(a b + bias + residual) in one kernel. Passes make these from the separate nodes.
class MatrixMulBias final : public OperatorOf<MatrixMulBias, dnn::MatrixMul::Param> {
 public:
  static constexpr Signature signature{"MatrixMulBias", "a, b, bias?, residual?",
                                       "A matrix product with bias, residual and activation."};
  using OperatorOf::OperatorOf;

  /// `bias` has a value for each column, and `residual` has the result's shape. Either may be null;
  /// the epilogue's two flags follow from that.
  static SymbolVar make(SymbolVar a, SymbolVar b, SymbolVar bias, SymbolVar residual = {},
                        Param param = {}, const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

/// activation(transposed convolution + bias + residual) in one kernel. Passes make these from
/// separate nodes.
class TransposedConvBias final : public OperatorOf<TransposedConvBias, dnn::ConvBias::Param> {
 public:
  static constexpr Signature signature{
      "TransposedConvBias", "filter, x, bias?, residual?",
      "A transposed convolution with bias, residual and activation."};
  using OperatorOf::OperatorOf;

  /// `bias` and `residual` are as for `ConvBias`. The residual also serves as the `like` of
  /// `ConvolutionBackwardData`.
  static SymbolVar make(SymbolVar filter, SymbolVar x, SymbolVar bias, SymbolVar residual = {},
                        Param param = {}, const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
  void channels_last(ChannelsLast& layout) const override;
};

}  // namespace graft::opr
