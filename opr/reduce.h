#pragma once

#include "graft/dnn/reduce.h"
#include "graft/graph/operator.h"

namespace graft::opr {

struct ReduceParam {
  using Mode = dnn::Reduce::Mode;

  Mode mode = Mode::Sum;
  /// Negative ones count from the back. Empty means all.
  std::vector<int64_t> axes;
  /// Keeps each reduced axis, with size 1.
  bool keep_dims = false;

  void fields(auto&& field) {
    field("mode", mode);
    field("axes", axes);
    field("keep_dims", keep_dims);
  }
};

/// Combines elements along axes, as `dnn::Reduce` says. Equal maxima share their gradient.
class Reduce final : public OperatorOf<Reduce, ReduceParam> {
 public:
  static constexpr Signature signature{"Reduce", "x", "Combines elements along axes."};
  using Mode = ReduceParam::Mode;
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const Param& param, const OperatorNodeConfig& config = {});

 private:
  std::string title() const override;
  Traits traits() const override { return {Traits::Kind::Reduction}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Values infer_values(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// Sums `x` down to the shape of `like`, which broadcasts to it: the adjoint of broadcasting.
class SumLike final : public OperatorOf<SumLike> {
 public:
  static constexpr Signature signature{"SumLike", "x, like",
                                       "Sums over the axes that broadcasting would repeat."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar like, const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {Traits::Kind::Reduction}; }
  Use use(size_t input) const override { return input == 0 ? Use::Data : Use::Shape; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
};

/// `SumLike`, or `x` itself where the shapes are sure to be equal.
SymbolVar sum_like(SymbolVar x, SymbolVar like);

/// Without axes, these reduce everything to rank 0.
SymbolVar reduce_sum(SymbolVar x, const std::vector<int64_t>& axes = {}, bool keep_dims = false);
SymbolVar reduce_mean(SymbolVar x, const std::vector<int64_t>& axes = {}, bool keep_dims = false);
SymbolVar reduce_prod(SymbolVar x, const std::vector<int64_t>& axes = {}, bool keep_dims = false);
SymbolVar reduce_max(SymbolVar x, const std::vector<int64_t>& axes = {}, bool keep_dims = false);
SymbolVar reduce_min(SymbolVar x, const std::vector<int64_t>& axes = {}, bool keep_dims = false);

/// The number of elements of `x`, as a rank-0 tensor of `dtype`. It costs nothing at run time.
SymbolVar nr_elements(SymbolVar x, DType dtype);

}  // namespace graft::opr
