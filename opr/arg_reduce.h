#pragma once

#include "graft/graph/operator.h"

namespace graft::opr {

struct ArgReduceParam {
  /// A negative one counts from the back.
  int64_t axis = 0;
  bool largest = true;
  bool last_on_ties = false;
  /// Keeps the axis, with size 1.
  bool keep_dims = false;

  void fields(auto&& field) {
    field("axis", axis);
    field("largest", largest);
    field("last_on_ties", last_on_ties);
    field("keep_dims", keep_dims);
  }
};

/// The int64 index of the largest or smallest element along an axis, as `dnn::ArgReduce` says.
class ArgReduce final : public OperatorOf<ArgReduce, ArgReduceParam> {
 public:
  static constexpr Signature signature{"ArgReduce", "x",
                                       "The index of the extreme element along an axis."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const Param& param, const OperatorNodeConfig& config = {});

 private:
  std::string title() const override { return param().largest ? "ArgMax" : "ArgMin"; }
  Traits traits() const override { return {Traits::Kind::Reduction}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  void channels_last(ChannelsLast& layout) const override;
};

}  // namespace graft::opr
