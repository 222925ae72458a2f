// Convolution over one, two or three spatial axes, and its gradients.
#pragma once

#include "graft/dnn/convolution.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// The cross-correlation of `x` with a filter. `dnn::Convolution::Param` gives the layouts,
/// strides, dilations, padding and groups.
class Convolution final : public OperatorOf<Convolution, dnn::Convolution::Param> {
 public:
  static constexpr Signature signature{"Convolution", "x, filter", "A convolution."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar filter, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// MegEngine's name.
using ConvolutionForward = Convolution;

/// activation(convolution + bias + residual) in one kernel. Passes make these from separate nodes.
class ConvBias final : public OperatorOf<ConvBias, dnn::ConvBias::Param> {
 public:
  static constexpr Signature signature{"ConvBias", "x, filter, bias?, residual?",
                                       "A convolution with bias, residual and activation."};
  using OperatorOf::OperatorOf;

  /// `bias` has a value for each output channel, and `residual` has the result's shape. Either may
  /// be null; the epilogue's two flags follow from that.
  static SymbolVar make(SymbolVar x, SymbolVar filter, SymbolVar bias, SymbolVar residual = {},
                        Param param = {}, const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// A convolution's gradient for its input, which is also the transposed convolution.
class ConvolutionBackwardData final
    : public OperatorOf<ConvolutionBackwardData, dnn::Convolution::Param> {
 public:
  static constexpr Signature signature{"ConvolutionBackwardData", "filter, output_grad, like?",
                                       "A convolution's gradient for its input."};
  using OperatorOf::OperatorOf;

  /// The result has the shape of `like`. If that is null, it is the smallest from which the
  /// convolution gives `output_grad`'s; with SAME padding, it is that times the strides.
  static SymbolVar make(SymbolVar filter, SymbolVar output_grad, SymbolVar like,
                        const Param& param = {}, const OperatorNodeConfig& config = {});

 private:
  Use use(size_t input) const override { return input < 2 ? Use::Data : Use::Shape; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// A convolution's gradient for its filter, whose shape is that of `like`.
class ConvolutionBackwardFilter final
    : public OperatorOf<ConvolutionBackwardFilter, dnn::Convolution::Param> {
 public:
  static constexpr Signature signature{"ConvolutionBackwardFilter", "x, output_grad, like",
                                       "A convolution's gradient for its filter."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar output_grad, SymbolVar like, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  Use use(size_t input) const override { return input < 2 ? Use::Data : Use::Shape; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

}  // namespace graft::opr
