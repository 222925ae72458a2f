// Maximum and average pooling over one to three spatial axes, and their gradients.
#pragma once

#include "graft/dnn/pooling.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// The maximum or the average of each window, as `dnn::Pooling` says. The window gives the rank,
/// and no spatial axis may be empty.
class Pooling final : public OperatorOf<Pooling, dnn::Pooling::Param> {
 public:
  static constexpr Signature signature{"Pooling", "x", "The maximum or average of each window."};
  using Mode = dnn::PoolingMode;
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const Param& param, const OperatorNodeConfig& config = {});

 private:
  std::string title() const override { return param().mode == Mode::Max ? "MaxPool" : "AvgPool"; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

using PoolingForward = Pooling;

/// The gradient of `Pooling` for `x`. The averages need only its shape.
class PoolingBackward final : public OperatorOf<PoolingBackward, dnn::Pooling::Param> {
 public:
  static constexpr Signature signature{"PoolingBackward", "grad, x", "The gradient of Pooling."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar grad, SymbolVar x, const Param& param,
                        const OperatorNodeConfig& config = {});

 private:
  Use use(size_t input) const override {
    return input == 0 || param().mode == dnn::PoolingMode::Max ? Use::Data : Use::Shape;
  }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// For each window, the element of `values` at the place of the first maximum of `x`, as
/// `dnn::MaxPoolingGather` says. `values` has the shape of `x`, and its type or an integer one.
class MaxPoolingGather final : public OperatorOf<MaxPoolingGather, dnn::Pooling::Param> {
 public:
  static constexpr Signature signature{"MaxPoolingGather", "values, x",
                                       "The elements at the maxima of another tensor's windows."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar values, SymbolVar x, const Param& param,
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// Pools all spatial axes, however many, down to size 1. It is a `Reduce`, so equal maxima share
/// their gradient.
SymbolVar global_pooling(SymbolVar x, Pooling::Mode mode, dnn::Format format = dnn::Format::NCHW);

}  // namespace graft::opr
