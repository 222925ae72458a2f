#pragma once

#include "graft/dnn/pad.h"
#include "graft/graph/operator.h"

namespace graft::opr {

struct PadParam {
  using Mode = dnn::Pad::Mode;

  Mode mode = Mode::Constant;

  void fields(auto&& field) { field("mode", mode); }
};

/// Extends or crops axes, as `dnn::Pad` says. `pads` lists the start of each of `axes` (by default
/// all), then the end of each. `value` is one element of the type of `x`.
class Pad final : public OperatorOf<Pad, PadParam> {
 public:
  static constexpr Signature signature{"Pad", "x, pads, value, axes?", "Extends or crops axes."};
  using OperatorOf::OperatorOf;

  using Mode = PadParam::Mode;

  /// `value` may be null for zero, and `axes` may be null.
  static SymbolVar make(SymbolVar x, SymbolVar pads, SymbolVar value = {}, SymbolVar axes = {},
                        const Param& param = {}, const OperatorNodeConfig& config = {});
  static SymbolVar make(SymbolVar x, const std::vector<int64_t>& pads, Mode mode = Mode::Constant,
                        double value = 0, const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {Traits::Kind::Movement}; }
  Use use(size_t input) const override { return input % 2 == 0 ? Use::Data : Use::Value; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

}  // namespace graft::opr
