#pragma once

#include "graft/dnn/quantize.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// The scales are not inputs, so that training leaves them alone.
struct FakeQuantizeParam {
  /// float32: one value of rank 0, or a list that runs along `axis`. If it is empty, each row of
  /// the last axis gets the scale and the zero point that fit its range and 0, as for
  /// `DynamicQuantize`.
  HostTensorND scales;
  int64_t axis = 0;
  int64_t zero_point = 0;
  /// The least and the greatest integer: within int8 if `low` is negative, and else within uint8.
  int64_t low = 0;
  int64_t high = 255;
  dnn::Rounding rounding = dnn::Rounding::Even;

  void fields(auto&& field) {
    field("scales", scales);
    field("axis", axis);
    field("zero_point", zero_point);
    field("low", low);
    field("high", high);
    field("rounding", rounding);
  }
};

/// What `Quantize` and then `Dequantize` give, computed in float32. The gradient passes straight
/// through the rounding, and is 0 for an element that was clamped.
class FakeQuantize final : public OperatorOf<FakeQuantize, FakeQuantizeParam> {
 public:
  static constexpr Signature signature{"FakeQuantize", "x",
                                       "Rounds to the floats that scaled integers stand for."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const Param& param, const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {.composite = true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

}  // namespace graft::opr
