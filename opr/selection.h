// The operators that choose elements by their values.
#pragma once

#include "graft/dnn/selection.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// The `k` best elements along an axis and their indices, as `dnn::TopK` says.
class TopK final : public OperatorOf<TopK, dnn::TopK::Param> {
 public:
  static constexpr Signature signature{"TopK", "x, k", "The largest or smallest elements."};
  using OperatorOf::OperatorOf;

  static SymbolVarArray make(SymbolVar x, SymbolVar k, const Param& param = {},
                             const OperatorNodeConfig& config = {});

 private:
  Use use(size_t input) const override { return input == 0 ? Use::Data : Use::Value; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

/// The coordinates of the elements that are not 0, as int64 [rank, count]. Rank 0 counts as rank 1.
class NonZero final : public OperatorOf<NonZero> {
 public:
  static constexpr Signature signature{"NonZero", "x", "The coordinates of elements other than 0."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {.dynamic_shapes = true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
};

struct UniqueParam {
  bool sorted = true;

  void fields(auto&& field) { field("sorted", sorted); }
};

/// Compares the slices along axis 0, and gives three int64 lists: where each distinct one first
/// occurs, each slice's place among the distinct ones, and their counts. They come in ascending
/// order if `sorted`, and otherwise as they first occur. All NaNs are equal.
class Unique final : public OperatorOf<Unique, UniqueParam> {
 public:
  static constexpr Signature signature{"Unique", "x", "Finds the distinct slices along axis 0."};
  using OperatorOf::OperatorOf;

  static SymbolVarArray make(SymbolVar x, const Param& param = {},
                             const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {.dynamic_shapes = true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
};

/// Greedy suppression of float32 [batch, box, 4] pairs of opposite corners by [batch, class, box]
/// scores. A box is dropped unless its score is above `score`, or if its intersection over union
/// with a better one is above `overlap`. The three limits have one element each. Gives the batch,
/// the class and the box of each one kept, as int64 [count, 3].
class NonMaxSuppression final : public OperatorOf<NonMaxSuppression> {
 public:
  static constexpr Signature signature{"NonMaxSuppression",
                                       "boxes, scores, most_per_class, overlap, score",
                                       "Drops the boxes that overlap better ones."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar boxes, SymbolVar scores, SymbolVar most_per_class,
                        SymbolVar overlap, SymbolVar score, const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {.dynamic_shapes = true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
};

}  // namespace graft::opr
