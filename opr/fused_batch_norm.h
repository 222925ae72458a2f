// Internal. What passes make of batch normalization and its neighbours in a training step. The
// operations of the same names in "graft/dnn/fused_batch_norm.h" say what each computes.
#pragma once

#include "graft/dnn/fused_batch_norm.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// A base for operators that only passes make, from inputs in the order of their signatures.
template <class Op, class Operation>
class FusedOperator : public OperatorOf<Op, typename Operation::Param> {
 public:
  using Param = typename Operation::Param;
  using OperatorOf<Op, Param>::OperatorOf;

  static SymbolVarArray make(const SymbolVarArray& inputs, const Param& param,
                             const OperatorNodeConfig& config = {}) {
    return FusedOperator::insert(inputs, param, config).outputs();
  }

 private:
  Implementation bind(const Binder& binder) const override {
    return binder.kernel<Operation>(this->param());
  }
};

class BatchStatistics final : public FusedOperator<BatchStatistics, dnn::BatchStatistics> {
 public:
  static constexpr Signature signature{"BatchStatistics", "x, running_mean, running_variance",
                                       "The running and the batch statistics of each channel."};
  using FusedOperator::FusedOperator;

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

class BatchNormClip final : public FusedOperator<BatchNormClip, dnn::BatchNormClip> {
 public:
  static constexpr Signature signature{"BatchNormClip", "x, scale, bias, mean, variance, residual?",
                                       "Normalizes each channel, adds a residual and clips."};
  using FusedOperator::FusedOperator;

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

class BatchNormClipBackward final
    : public FusedOperator<BatchNormClipBackward, dnn::BatchNormClipBackward> {
 public:
  static constexpr Signature signature{"BatchNormClipBackward",
                                       "grad, x, scale, bias, mean, variance",
                                       "The gradients of a normalization that is clipped."};
  using FusedOperator::FusedOperator;

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

class SignedMaxPooling final : public FusedOperator<SignedMaxPooling, dnn::SignedMaxPooling> {
 public:
  static constexpr Signature signature{"SignedMaxPooling", "x, scale",
                                       "The element of each window that scales to the maximum."};
  using FusedOperator::FusedOperator;

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

class PooledBatchNormBackward final
    : public FusedOperator<PooledBatchNormBackward, dnn::PooledBatchNormBackward> {
 public:
  static constexpr Signature signature{"PooledBatchNormBackward",
                                       "grad, x, scale, mean, variance, scale_grad, bias_grad",
                                       "The gradient of a normalization that is max-pooled."};
  using FusedOperator::FusedOperator;

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

}  // namespace graft::opr
