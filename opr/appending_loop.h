// Internal.
#pragma once

#include "graft/opr/control_flow.h"

namespace graft::opr {

struct AppendingLoopParam {
  LoopParam loop;
  /// The carried values, counted from 0, for which the body gives only what is to be appended along
  /// the first axis. It must not read them.
  std::vector<int64_t> appended;

  void fields(auto&& field) {
    loop.fields(field);
    field("appended", appended);
  }
};

/// A `Loop` in which some carried values only grow at their ends. It takes linear time, where
/// joining them in the body would copy all that is there in each iteration.
class AppendingLoop final : public OperatorOf<AppendingLoop, AppendingLoopParam> {
 public:
  static constexpr Signature signature{"AppendingLoop", "count, condition, inputs...",
                                       "Runs a body repeatedly, and appends what it gives."};
  using OperatorOf::OperatorOf;

  /// `inputs` start with the count and the condition.
  static SymbolVarArray make(const SymbolVarArray& inputs, const Param& param,
                             const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return plain().traits(); }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
  const Operator& plain() const { return loop_; }

  Loop loop_{param().loop};
};

}  // namespace graft::opr
