// Attention and RotaryEmbedding, as compositions.
#include <cmath>

#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pad.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/softmax.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

using opr::Cast;
using opr::Concat;
using opr::Slice;
using Axes = std::vector<int64_t>;

// [batch, position, heads * size] as [batch, position, heads, size].
SymbolVar split_heads(SymbolVar x, int64_t heads) {
  expect_rank(x, 3, "an input without an axis of heads");
  GRAFT_CHECK(heads >= 1, "expected a number of heads for ", x.type(), ", got ", heads);
  return reshape_to(x, {sizes_of(x, 0, 2), heads, size_of_axis(x, 2) / heads});
}

// As [batch, heads, position, size].
SymbolVar by_heads(const OnnxNode& node, SymbolVar x, int64_t heads) {
  return required_rank(node, x) == 4 ? x
                                     : opr::Transpose::make(split_heads(x, heads), {0, 2, 1, 3});
}

// Keys or values with each head repeated for the query heads that share it.
SymbolVar shared_out(const OnnxNode& node, SymbolVar x, SymbolVar queries) {
  const Dim own = x.type().shape[1];
  const Dim wanted = queries.type().shape[1];
  if (own == wanted || own == 1) return x;
  GRAFT_CHECK(
      !own.is_known() || !wanted.is_known() || (own != 0 && wanted.value() % own.value() == 0),
      "expected a multiple of ", own, " query heads, got ", wanted);
  const SymbolVar group = size_of_axis(queries, 1) / size_of_axis(x, 1);
  const SymbolVar spread =
      opr::Unsqueeze::make(x, Axes{2}).broadcast(size_list(node.graph(), {group, 1, 1}));
  return reshape_to(spread, {size_of_axis(x, 0), size_of_axis(queries, 1), sizes_of(x, 2)});
}

SymbolVar allow_only(SymbolVar allowed, SymbolVar scores) {
  return opr::where(allowed, scores, scores.make_scalar(-INFINITY));
}

SymbolVar masked(OnnxNode& node, SymbolVar scores, bool is_causal) {
  ComputingGraph& graph = node.graph();
  if (SymbolVar mask = node.optional_input(3)) {
    mask = mask.dtype() == DType::Bool ? allow_only(mask, scores.make_scalar(0))
                                       : Cast::make(mask, scores.dtype());
    // From opset 24, the keys that a short mask does not reach are hidden.
    if (node.opset() >= 24) {
      const SymbolVar pads =
          size_list(graph, {0, size_of_axis(scores, -1) - size_of_axis(mask, -1)});
      mask = opr::Pad::make(mask, pads, mask.make_scalar(-INFINITY), opr::integers(graph, {-1}));
    }
    scores = scores + mask;
  }
  if (is_causal) {
    const SymbolVar past = node.optional_input(4);
    const SymbolVar ahead = places_along(node, scores, 3) - places_along(node, scores, 2);
    scores = allow_only(ahead <= (past ? size_of_axis(past, 2) : ahead.make_scalar(0)), scores);
  }
  if (const SymbolVar lengths = node.optional_input(6)) {
    scores = allow_only(places_along(node, scores, 3) < with_trailing_axes(lengths, 3), scores);
  }
  return scores;
}

SymbolVarArray attention(OnnxNode& node) {
  const bool is_causal = node.flag("is_causal");
  const float cap = node.real("softcap", 0);
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) node.refuse("qk_matmul_output_mode");
  const bool wants_double = node.dtype("softmax_precision", DType::Float32) == DType::Float64;
  const SymbolVar queries = widened(by_heads(node, node.input(0), node.integer("q_num_heads", 0)));
  const auto with_past = [&](size_t now, size_t before) {
    const SymbolVar x = by_heads(node, node.input(now), node.integer("kv_num_heads", 0));
    const SymbolVar past = node.optional_input(before);
    return past ? Concat::make({past, x}, 2) : x;
  };
  const SymbolVar keys = with_past(1, 4);
  const SymbolVar values = with_past(2, 5);
  const auto operand = [&](SymbolVar x) {
    return shared_out(node, Cast::make(x, queries.dtype()), queries);
  };
  const SymbolVar scale =
      node.has("scale") ? queries.make_scalar(node.real("scale"))
                        : 1 / opr::sqrt(Cast::make(size_of_axis(queries, 3), queries.dtype()));
  SymbolVarArray stages = {
      opr::MatrixMul::make(queries * scale, operand(keys), {.transpose_b = true})};
  stages.push_back(masked(node, stages.back(), is_causal));
  stages.push_back(cap > 0 ? opr::tanh(stages.back() / cap) * cap : stages.back());
  const SymbolVar logits = wants_double ? Cast::make(stages.back(), DType::Float64) : stages.back();
  stages.push_back(Cast::make(opr::Softmax::make(logits), queries.dtype()));
  SymbolVar y = opr::MatrixMul::make(stages.back(), operand(values));
  if (required_rank(node, node.input(0)) == 3) {
    y = reshape_to(
        opr::Transpose::make(y, {0, 2, 1, 3}),
        {size_of_axis(y, 0), size_of_axis(y, 2), size_of_axis(y, 1) * size_of_axis(y, 3)});
  }
  const DType dtype = node.input(0).dtype();
  return {Cast::make(y, dtype), keys, values, Cast::make(stages[stage & 3], dtype)};
}

// Turns pairs of elements: neighbours, or one from each half of the rotated part.
SymbolVar rotary_embedding(OnnxNode& node) {
  const bool interleaved = node.flag("interleaved");
  const int64_t heads = node.integer("num_heads", 0);
  const int64_t rotated = node.integer("rotary_embedding_dim", 0);
  GRAFT_CHECK(rotated >= 0, "expected a rotary_embedding_dim of 0 or more, got ", rotated);
  const SymbolVar input = node.input(0);
  const bool has_heads = required_rank(node, input) == 4;
  const SymbolVar x = has_heads ? input : split_heads(input, heads);
  const auto per_position = [&](size_t index) {
    const SymbolVar positions = node.optional_input(3);
    const SymbolVar table =
        positions ? opr::Gather::make(node.input(index), positions) : node.input(index);
    return opr::Unsqueeze::make(table, Axes{has_heads ? 1 : 2});
  };
  const SymbolVar cosine = per_position(1);
  const SymbolVar sine = per_position(2);
  const SymbolVar part = rotated == 0 ? x : Slice::make(x, {{.axis = 3, .end = rotated}});
  const SymbolVarArray pair =
      interleaved ? SymbolVarArray{Slice::make(part, {{.axis = 3, .step = 2}}),
                                   Slice::make(part, {{.axis = 3, .start = 1, .step = 2}})}
                  : opr::Split::make(part, {}, {.axis = 3, .count = 2});
  const Axes which = {interleaved ? 4 : 3};
  const SymbolVar first = opr::Unsqueeze::make(pair[0] * cosine - pair[1] * sine, which);
  const SymbolVar second = opr::Unsqueeze::make(pair[0] * sine + pair[1] * cosine, which);
  SymbolVar y = opr::reshape_like(Concat::make({first, second}, which[0]), part);
  if (rotated != 0) y = Concat::make({y, Slice::make(x, {{.axis = 3, .start = rotated}})}, 3);
  return opr::reshape_like(y, input);
}

}  // namespace

void add_attention(ConverterTable& table) {
  table.add("Attention", attention);
  table.add("RotaryEmbedding", rotary_embedding);
}

}  // namespace graft::serialization::onnx
