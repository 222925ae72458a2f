// Internal.
#pragma once

#include "graft/dnn/keyed_random.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// Random numbers, as `dnn::KeyedRandom` says, in the shape that a list of sizes gives. It keeps no
/// state, so a run can be repeated and the node recomputed.
class KeyedRandom final : public OperatorOf<KeyedRandom, dnn::KeyedRandom::Param> {
 public:
  static constexpr Signature signature{"KeyedRandom", "key, shape",
                                       "Random numbers that follow from a key."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar key, SymbolVar shape, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  Use use(size_t input) const override { return input == 0 ? Use::Data : Use::Value; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
};

}  // namespace graft::opr
