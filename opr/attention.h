#pragma once

#include <limits>

#include "graft/graph/operator.h"

namespace graft::opr {

/// Where one of attention's operands lies in its input: `Transpose(input, order)[part]`.
struct AttentionView {
  /// Empty for no transposition.
  std::vector<int64_t> order;
  /// An index on the first axis of that, which is dropped; or -1 for the whole.
  int64_t part = -1;
};

struct AttentionParam {
  /// The factor of the scores, usually 1 / sqrt(d).
  float scale = 1;
  /// The score where a mask of bools is false.
  float fill = -std::numeric_limits<float>::infinity();
  /// A row whose softmax is NaN, as when all of it is -infinity, gets weights of 0 instead.
  bool zero_nan = false;
  /// Each head of the keys and values, on the third axis from the back, serves this many
  /// neighbouring heads of the queries.
  int64_t group = 1;
  AttentionView queries;
  AttentionView keys;
  AttentionView values;
  /// Transposes the result, and must leave its last axis last. Empty for no transposition.
  std::vector<int64_t> output_order;

  void fields(auto&& field) {
    field("scale", scale);
    field("fill", fill);
    field("zero_nan", zero_nan);
    field("group", group);
    field("query_order", queries.order);
    field("query_part", queries.part);
    field("key_order", keys.order);
    field("key_part", keys.part);
    field("value_order", values.order);
    field("value_part", values.part);
    field("output_order", output_order);
  }
};

/// softmax(scale * queries * keys^T, masked) * values in one kernel, which stores no scores, for
/// queries [..., m, d], keys [..., n, d] and values [..., n, e] of float32 or float64. The leading
/// axes and the masks broadcast as in NumPy.
///
/// Up to three masks apply in turn: one of numbers is added, and one of bools puts `fill` where it
/// is false. Keys and values at the end that a mask hides, by -1e30 or less, may not be read at
/// all.
class Attention final : public OperatorOf<Attention, AttentionParam> {
 public:
  static constexpr Signature signature{"Attention", "queries, keys, values, mask?, mask2?, mask3?",
                                       "Scaled dot-product attention."};
  static constexpr size_t most_masks = 3;
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar queries, SymbolVar keys, SymbolVar values,
                        const SymbolVarArray& masks = {}, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

}  // namespace graft::opr
