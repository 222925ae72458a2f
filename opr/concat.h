#pragma once

#include "graft/dnn/concat.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// Joins tensors along an axis, on which alone their sizes may differ. A negative axis counts from
/// the back.
class Concat final : public OperatorOf<Concat, dnn::Concat::Param> {
 public:
  static constexpr Signature signature{"Concat", "parts...", "Joins tensors along an axis."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(const SymbolVarArray& parts, int64_t axis,
                        const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {Traits::Kind::Movement}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Values infer_values(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

struct SplitParam {
  /// A negative one counts from the back.
  int64_t axis = 0;
  /// The number of outputs.
  int64_t count = 1;

  void fields(auto&& field) {
    field("axis", axis);
    field("count", count);
  }
};

/// Cuts a tensor along an axis. One of the `sizes` may be -1 for "what is left". Without them, each
/// part has the axis's size over `count`, rounded up, or as much as remains. Nothing is copied
/// where the axes before it have size 1.
class Split final : public OperatorOf<Split, SplitParam> {
 public:
  static constexpr Signature signature{"Split", "x, sizes?", "Cuts a tensor along an axis."};
  using OperatorOf::OperatorOf;

  /// `sizes` may be null.
  static SymbolVarArray make(SymbolVar x, SymbolVar sizes, const Param& param,
                             const OperatorNodeConfig& config = {});
  static SymbolVarArray make(SymbolVar x, int64_t axis, const std::vector<int64_t>& sizes,
                             const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {Traits::Kind::Movement}; }
  Use use(size_t input) const override { return input == 0 ? Use::Data : Use::Value; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

}  // namespace graft::opr
