// Internal. Exact products of 8-bit integers: bare ones, which importers make, and those with an
// epilogue, which the pass `lower_quantized` makes.
#pragma once

#include "graft/dnn/integer_convolution.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// The int32 sums that `dnn::IntegerMatrixMul` describes. Zero points for each row of `a` have the
/// shape [..., 1].
class IntegerMatrixMul final : public OperatorOf<IntegerMatrixMul> {
 public:
  static constexpr Signature signature{"IntegerMatrixMul", "a, b, a_zero_point, b_zero_point",
                                       "An exact product of 8-bit matrices."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar a, SymbolVar b, SymbolVar a_zero_point, SymbolVar b_zero_point,
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
};

/// The int32 sums that `dnn::IntegerConvolution` describes.
class IntegerConvolution final : public OperatorOf<IntegerConvolution, dnn::Convolution::Param> {
 public:
  static constexpr Signature signature{"IntegerConvolution",
                                       "x, filter, x_zero_point, filter_zero_point",
                                       "An exact convolution of 8-bit integers."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar filter, SymbolVar x_zero_point,
                        SymbolVar filter_zero_point, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// `IntegerMatrixMul` and a `dnn::IntegerEpilogue`, which lists the inputs, in one kernel.
class QuantizedMatrixMul final : public OperatorOf<QuantizedMatrixMul, dnn::IntegerEpilogue> {
 public:
  static constexpr Signature signature{
      "QuantizedMatrixMul",
      "a, b, a_zero_point, b_zero_point, scales, offsets?, bias?, row_scales?, residual?",
      "A product of 8-bit matrices, with all that follows it."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(const SymbolVarArray& inputs, const Param& param,
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

/// The same for `IntegerConvolution`.
class QuantizedConvolution final
    : public OperatorOf<QuantizedConvolution, dnn::IntegerConvolution::Param> {
 public:
  static constexpr Signature signature{
      "QuantizedConvolution",
      "x, filter, x_zero_point, filter_zero_point, scales, offsets?, bias?, x_scale?, residual?",
      "A convolution of 8-bit integers, with all that follows it."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(const SymbolVarArray& inputs, const Param& param,
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
  void channels_last(ChannelsLast& layout) const override;
};

}  // namespace graft::opr
