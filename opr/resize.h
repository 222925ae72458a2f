#pragma once

#include "graft/dnn/resize.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// Resamples a tensor, as `dnn::ResizeOptions` says. `target` has one element for each of the
/// options' axes (by default all): the new sizes if it holds integers, and otherwise scales. A size
/// times its scale is rounded down. An input `region` takes the place of the options' one.
class Resize final : public OperatorOf<Resize, dnn::ResizeOptions> {
 public:
  static constexpr Signature signature{"Resize", "x, target, region?",
                                       "Resamples a tensor along axes."};
  using Mode = dnn::ResizeMode;
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar target, const Param& param = {},
                        const OperatorNodeConfig& config = {});
  static SymbolVar in_region(SymbolVar x, SymbolVar target, SymbolVar region, const Param& param,
                             const OperatorNodeConfig& config = {});
  static SymbolVar to_sizes(SymbolVar x, const std::vector<int64_t>& sizes, const Param& param = {},
                            const OperatorNodeConfig& config = {});
  static SymbolVar by_scales(SymbolVar x, const std::vector<float>& scales, const Param& param = {},
                             const OperatorNodeConfig& config = {});

 private:
  Use use(size_t input) const override { return input == 0 ? Use::Data : Use::Value; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

}  // namespace graft::opr
