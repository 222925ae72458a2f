// Internal.
#pragma once

#include <array>

#include "graft/dnn/dynamic_quantize.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// Rounds float32 to uint8 with a scale and a zero point that follow from its own range, as
/// `dnn::DynamicQuantize` says. `Dequantize` undoes it: for rows, with `axis` -1 and the length of
/// a row as `block_size`.
class DynamicQuantize final : public OperatorOf<DynamicQuantize, dnn::DynamicQuantize::Param> {
 public:
  static constexpr Signature signature{"DynamicQuantize", "x",
                                       "Rounds floats to bytes that span their range."};
  using OperatorOf::OperatorOf;

  /// Gives the bytes, the scale and the zero point.
  static std::array<SymbolVar, 3> make(SymbolVar x, const Param& param = {},
                                       const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
  void channels_last(ChannelsLast& layout) const override;
};

}  // namespace graft::opr
