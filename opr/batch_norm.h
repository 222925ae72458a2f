// Batch normalization of a tensor of rank 2 or more. Every operand but x, y and their gradients has
// rank 1, with one element for each channel.
#pragma once

#include "graft/dnn/batch_norm.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// `(x - mean) / sqrt(variance + epsilon) * scale + bias`, with given statistics.
class BatchNorm final : public OperatorOf<BatchNorm, dnn::BatchNorm::Param> {
 public:
  static constexpr Signature signature{"BatchNorm", "x, scale, bias, mean, variance",
                                       "Normalizes each channel by given statistics."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar scale, SymbolVar bias, SymbolVar mean,
                        SymbolVar variance, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// Normalizes by the batch's own mean and biased variance. It changes no parameter: to keep the new
/// running statistics, give them to an `AddUpdate` with an `alpha` of 0.
class BatchNormTraining final
    : public OperatorOf<BatchNormTraining, dnn::BatchNormTraining::Param> {
 public:
  static constexpr Signature signature{"BatchNormTraining",
                                       "x, scale, bias, running_mean, running_variance",
                                       "Normalizes each channel by the batch's statistics."};
  using OperatorOf::OperatorOf;

  /// The node's outputs, in order.
  struct Outputs {
    SymbolVar y;
    SymbolVar running_mean;
    SymbolVar running_variance;
    SymbolVar batch_mean;
    SymbolVar batch_variance;
  };

  static Outputs make(SymbolVar x, SymbolVar scale, SymbolVar bias, SymbolVar running_mean,
                      SymbolVar running_variance, const Param& param = {},
                      const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// The gradients of either for x, the scale and the bias, which are its three outputs.
class BatchNormBackward final
    : public OperatorOf<BatchNormBackward, dnn::BatchNormBackward::Param> {
 public:
  static constexpr Signature signature{"BatchNormBackward", "grad, x, scale, mean, variance",
                                       "The gradients of batch normalization."};
  using OperatorOf::OperatorOf;

  static SymbolVarArray make(SymbolVar grad, SymbolVar x, SymbolVar scale, SymbolVar mean,
                             SymbolVar variance, const Param& param = {},
                             const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
  void channels_last(ChannelsLast& layout) const override;
};

}  // namespace graft::opr
