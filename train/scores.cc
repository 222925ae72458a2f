#include "graft/train/scores.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "graft/graph/node_queries.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/resize.h"
#include "graft/opr/slice.h"
#include "graft/opr/softmax.h"
#include "graft/opr/transpose.h"

namespace graft::train {
namespace {

// It does to scores what it does to their probabilities.
bool moves_elements(const OperatorNode& node) {
  return is_any<opr::Reshape, opr::Squeeze, opr::Unsqueeze, opr::Transpose, opr::Slice, opr::Split,
                opr::Gather, opr::Cast>(node);
}

// It makes other probabilities of probabilities.
bool blends_elements(const OperatorNode& node) {
  using Mode = opr::Reduce::Mode;
  const auto* reduce = node.try_cast_final<opr::Reduce>();
  return is_any<opr::Resize, opr::Pooling>(node) ||
         (reduce != nullptr &&
          (reduce->param().mode == Mode::Mean || reduce->param().mode == Mode::Max));
}

Ending ending_of(const OperatorNode& node) {
  if (node.same_type<opr::Softmax>()) return Ending::Softmax;
  const auto* function = node.try_cast_final<opr::Elemwise>();
  const bool is_sigmoid =
      function != nullptr && function->param().mode == opr::Elemwise::Mode::Sigmoid;
  return is_sigmoid ? Ending::Sigmoid : Ending::None;
}

// Where an axis of the first input of the node that makes `result` ends up.
std::optional<int> axis_after(SymbolVar result, int axis) {
  const OperatorNode& node = result.owner();
  if (const auto* transpose = node.try_cast_final<opr::Transpose>()) {
    const std::vector<int64_t>& order = transpose->param().order;
    return std::ranges::find(order, axis) - order.begin();
  }
  const Shape& before = node.input(0).type().shape;
  const Shape& after = result.type().shape;
  const bool keeps_axes = node.same_type<opr::Reshape>()
                              ? after == before
                              : after.has_rank() && after.rank() == before.rank();
  return keeps_axes ? std::optional(axis) : std::nullopt;
}

// What the node that makes `result` gives for `x` as its first input. The type stays that of `x`.
SymbolVar moved_like(SymbolVar result, SymbolVar x) {
  const OperatorNode& node = result.owner();
  if (node.same_type<opr::Cast>()) return x;
  SymbolVarArray inputs = node.inputs();
  inputs[0] = x;
  return insert_node(node.shared_op(), inputs).output(result->index());
}

// The inverse of the ending. A probability that has rounded to 0 or 1 gives a finite score.
SymbolVar inverted(const OperatorNode& last, SymbolVar output) {
  const SymbolVar p = opr::Cast::make(output, DType::Float32);
  const auto* softmax = last.try_cast_final<opr::Softmax>();
  if (softmax != nullptr && softmax->param().log) return p;
  const auto log_of = [](SymbolVar x) {
    return opr::log(opr::max(x, std::numeric_limits<float>::min()));
  };
  return softmax != nullptr ? log_of(p) : log_of(p) - log_of(1 - p);
}

}  // namespace

Scores scores_of(SymbolVar output) {
  SymbolVarArray tail;
  SymbolVar first = output;
  for (; moves_elements(first.owner()) || blends_elements(first.owner());
       first = first.owner().input(0)) {
    tail.push_back(first);
  }
  const OperatorNode& last = first.owner();
  if (ending_of(last) == Ending::None) return {output};
  Scores scores{last.input(0), ending_of(last), &last};
  const Shape& shape = first.type().shape;
  if (const auto* softmax = last.try_cast_final<opr::Softmax>(); softmax && shape.has_rank()) {
    scores.softmax_axis = normalize_axis(softmax->param().axis, shape.rank());
  }
  const bool is_blended =
      std::ranges::any_of(tail, [](SymbolVar var) { return blends_elements(var.owner()); });
  for (const SymbolVar var : std::views::reverse(tail)) {
    if (scores.softmax_axis) scores.softmax_axis = axis_after(var, *scores.softmax_axis);
    if (!is_blended) scores.var = moved_like(var, scores.var);
  }
  if (is_blended) scores.var = inverted(last, output);
  return scores;
}

}  // namespace graft::train
