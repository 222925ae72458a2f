#pragma once

#include "graft/dnn/softmax.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// e^x / sum(e^x) along an axis, or with `log` its logarithm. Large values are safe.
class Softmax final : public OperatorOf<Softmax, dnn::Softmax::Param> {
 public:
  static constexpr Signature signature{"Softmax", "x", "Softmax or log-softmax along an axis."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  std::string title() const override { return param().log ? "LogSoftmax" : "Softmax"; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// [N, C, H, W] to [N, H * W * C] in one kernel: softmax over C, transposed to NHWC and flattened.
class SoftmaxTransposeReshape2d final
    : public OperatorOf<SoftmaxTransposeReshape2d, dnn::SoftmaxTransposeReshape2d::Param> {
 public:
  static constexpr Signature signature{"SoftmaxTransposeReshape2d", "x",
                                       "Softmax over channels, moved last and flattened."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
  void channels_last(ChannelsLast& layout) const override;
};

}  // namespace graft::opr
