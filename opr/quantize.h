// Quantized tensors are plain integers. Their scales and zero points are inputs of these nodes.
#pragma once

#include "graft/dnn/quantize.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// The nearest integers, as floats.
SymbolVar round(SymbolVar x, dnn::Rounding rounding = dnn::Rounding::Even);

/// Rounds floats to the zero point's type, which has 8 or 16 bits, as `dnn::Quantize` says.
class Quantize final : public OperatorOf<Quantize, dnn::Quantize::Param> {
 public:
  static constexpr Signature signature{"Quantize", "x, scale, zero_point",
                                       "Rounds floats to scaled integers."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar scale, SymbolVar zero_point, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// (x - zero_point) * scale, in the scale's type. It is never folded into a constant, so quantized
/// weights stay small.
class Dequantize final : public OperatorOf<Dequantize, dnn::Quantize::Param> {
 public:
  static constexpr Signature signature{"Dequantize", "x, scale, zero_point",
                                       "The floats that scaled integers stand for."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar scale, SymbolVar zero_point, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {.never_folded = true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
  void channels_last(ChannelsLast& layout) const override;
};

}  // namespace graft::opr
