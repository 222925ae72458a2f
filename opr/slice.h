#pragma once

#include "graft/graph/operator.h"

namespace graft::opr {

/// Every `steps[i]`th element from `starts[i]` to before `ends[i]` on `axes[i]`, as in ONNX.
/// Negative bounds and axes count from the back, and bounds are then limited to the axis, so
/// INT64_MAX and INT64_MIN mean "to the end" in either direction. By default the axes are the first
/// ones and the steps are 1. Nothing is copied where the result is one range of the input.
class Slice final : public OperatorOf<Slice> {
 public:
  static constexpr Signature signature{"Slice", "x, starts, ends, axes?, steps?",
                                       "A strided part of a tensor."};
  using OperatorOf::OperatorOf;

  /// `axes` and `steps` may be null. Steps without axes need `starts` to have a known length.
  static SymbolVar make(SymbolVar x, SymbolVar starts, SymbolVar ends, SymbolVar axes = {},
                        SymbolVar steps = {}, const OperatorNodeConfig& config = {});

  /// The part of one axis.
  struct Range {
    int64_t axis = 0;
    int64_t start = 0;
    int64_t end = INT64_MAX;
    int64_t step = 1;
  };
  /// `Slice::make(x, {{.axis = 1, .start = 2}})` is NumPy's `x[:, 2:]`.
  static SymbolVar make(SymbolVar x, const std::vector<Range>& ranges,
                        const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {Traits::Kind::Movement}; }
  Use use(size_t input) const override { return input == 0 ? Use::Data : Use::Value; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Values infer_values(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

}  // namespace graft::opr
