// Maximum and average pooling over one to three spatial axes.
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

/// MegEngine's name.
using PoolingForward = Pooling;

/// Pools all spatial axes, however many, down to size 1. It is a `Reduce`, so equal maxima share
/// their gradient.
SymbolVar global_pooling(SymbolVar x, Pooling::Mode mode, dnn::Format format = dnn::Format::NCHW);

}  // namespace graft::opr
