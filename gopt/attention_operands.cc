#include "graft/gopt/attention_operands.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "graft/dnn/locks.h"
#include "graft/gopt/axis_order.h"
#include "graft/gopt/numbers.h"
#include "graft/opr/attention.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/pattern.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"

namespace graft::gopt {
namespace {

using Dims = std::vector<Dim>;

const Dims& dims_of(SymbolVar x) { return x.type().shape.dims(); }
int rank_of(SymbolVar x) { return x.type().shape.rank(); }

// The input of the node that makes `x`, if that is an `Op` and both ranks are known. Else null.
template <class Op>
SymbolVar source_of(SymbolVar x) {
  if (!x || !x.owner().same_type<Op>() || !x.type().shape.has_rank()) return {};
  const SymbolVar source = x.owner().input(0);
  return source.type().shape.has_rank() ? source : SymbolVar();
}

// True if a Reshape's last axes have these sizes, or would but for a 0 that copies. It then has no
// elements to misplace.
bool ends_with(SymbolVar reshaped, const Dims& sizes) {
  const Dims& dims = dims_of(reshaped);
  const Values& asked = reshaped.owner().input(1)->facts().values;
  if (sizes.size() > dims.size()) return false;
  for (size_t i = 0, axis = dims.size() - sizes.size(); i < sizes.size(); ++i, ++axis) {
    if (dims[axis] != sizes[i] && !(asked && (*asked)[axis] == sizes[i])) return false;
  }
  return true;
}

bool has_shape(SymbolVar reshaped, const Dims& sizes) {
  return dims_of(reshaped).size() == sizes.size() && ends_with(reshaped, sizes);
}

// A range of one axis of `whole`, from `begin`.
struct Piece {
  SymbolVar whole;
  int axis;
  int64_t begin;
};

std::optional<Piece> as_piece(SymbolVar x) {
  const OperatorNode& node = x.owner();
  if (const SymbolVar whole = source_of<opr::Split>(x)) {
    const int axis = normalize_axis(node.cast_final_safe<opr::Split>().param().axis, rank_of(x));
    Dim begin = 0;
    for (size_t i = 0; i < x->index(); ++i) begin = begin + dims_of(node.output(i))[axis];
    if (begin.is_known()) return Piece{whole, axis, begin.value()};
  } else if (const SymbolVar sliced = source_of<opr::Slice>(x)) {
    const auto begin = single_integer(node, 1);
    const auto axis = single_integer(node, 3, 0);
    if (begin && *begin >= 0 && axis && single_integer(node, 4, 1) == 1) {
      return Piece{sliced, normalize_axis(*axis, rank_of(x)), *begin};
    }
  }
  return std::nullopt;
}

// `x` as one index of an axis, which it has lost.
std::optional<Piece> as_selection(SymbolVar x) {
  const OperatorNode& node = x.owner();
  const auto number = single_integer(node, 1);
  if (!number) return std::nullopt;
  if (const SymbolVar whole = source_of<opr::Gather>(x); whole && rank_of(whole) > rank_of(x)) {
    const int64_t axis = node.cast_final_safe<opr::Gather>().param().axis;
    if (*number >= 0) return Piece{whole, normalize_axis(axis, rank_of(whole)), *number};
  } else if (const SymbolVar slab = source_of<opr::Squeeze>(x)) {
    const std::optional<Piece> piece = as_piece(slab);
    const int axis = normalize_axis(*number, rank_of(slab));
    if (piece && piece->axis == axis && dims_of(slab)[axis] == 1) return piece;
  }
  return std::nullopt;
}

// The same for the heads of one of several projections that lie side by side.
std::optional<Piece> as_projected_heads(SymbolVar heads) {
  const SymbolVar flat = source_of<opr::Reshape>(heads);
  const std::optional<Piece> piece = flat ? as_piece(flat) : std::nullopt;
  const int rank = flat ? rank_of(heads) : 0;
  if (!piece || piece->axis != rank_of(flat) - 1 || rank < 3 || rank == max_rank) return {};
  const Dim& count = dims_of(heads)[rank - 2];
  const Dim& size = dims_of(heads)[rank - 1];
  const Dim& width = dims_of(flat).back();
  const Dim& total = dims_of(piece->whole).back();
  if (!count.is_known() || !size.is_known() || !total.is_known() || width != count * size ||
      width == 0 || total.value() % width.value() != 0 || piece->begin % width.value() != 0) {
    return std::nullopt;
  }
  ComputingGraph& graph = heads.graph();
  const Order last = {total.value() / width.value(), count.value(), size.value()};
  Dims expected(dims_of(flat).begin(), dims_of(flat).end() - 1);
  expected.insert(expected.end(), {count, size});
  SymbolVar whole;
  if (has_shape(heads, expected)) {
    Order sizes(rank - 2);
    sizes.insert(sizes.end(), last.begin(), last.end());
    whole = opr::Reshape::make(piece->whole, opr::integers(graph, sizes), {.zero_copies = true});
  } else {
    const SymbolVar leading = opr::Slice::make(heads.symshape(), {{.end = rank - 2}});
    whole = piece->whole.reshape(opr::Concat::make({leading, opr::integers(graph, last)}, 0));
  }
  return Piece{whole, rank - 2, piece->begin / width.value()};
}

// What `x` is with its matrices transposed, if that is written on a tensor with fewer axes.
SymbolVar transposed_while_flat(SymbolVar x) {
  const SymbolVar swapped = source_of<opr::Reshape>(x);
  const SymbolVar flat = source_of<opr::Transpose>(swapped);
  const SymbolVar source = source_of<opr::Reshape>(flat);
  if (!source || rank_of(x) < 2 || rank_of(source) < 2 || rank_of(flat) < 2) return {};
  if (order_of(swapped) != matrix_transposition(flat)) return {};
  // With fixed shapes, the first reshape may have merged with one before it.
  const bool is_fixed = x.type().shape.is_known() && source.type().shape.is_known();
  Dims sizes = dims_of(is_fixed ? x : source);
  Dims swapped_sizes = sizes;
  std::swap(swapped_sizes.back(), swapped_sizes[sizes.size() - 2]);
  if (is_fixed) sizes.swap(swapped_sizes);
  if (!ends_with(flat, Dims(sizes.end() - 2, sizes.end())) || !has_shape(x, swapped_sizes))
    return {};
  return sizes == dims_of(source) ? source : source.reshape(Shape(sizes).known());
}

// What `x` is with each head repeated, and how often.
std::pair<SymbolVar, int64_t> as_repetition(SymbolVar x) {
  const SymbolVar spread = source_of<opr::Reshape>(x);
  const SymbolVar spaced = source_of<opr::Broadcast>(spread);
  const SymbolVar source = source_of<opr::Unsqueeze>(spaced);
  const auto axis = source ? single_integer(spaced.owner(), 1) : std::nullopt;
  if (!axis || rank_of(source) < 3 || rank_of(spread) != rank_of(spaced)) return {};
  const int place = rank_of(source) - 2;
  if (normalize_axis(*axis, rank_of(spaced)) != place) return {};
  const Dim& group = dims_of(spread)[place];
  Dims sizes = dims_of(spaced);
  sizes[place] = group;
  if (!group.is_known() || group == 0 || group.value() > INT32_MAX) return {};
  if (sizes != dims_of(spread)) return {};
  sizes[place - 1] = sizes[place - 1] * group;
  sizes.erase(sizes.begin() + place);
  return has_shape(x, sizes) ? std::pair(source, group.value())
                             : std::pair(SymbolVar(), group.value());
}

// An `Attention` node taken apart. Each step that it takes in returns true.
class Operands {
 public:
  explicit Operands(const OperatorNode& node)
      : inputs_(node.inputs()), param_(node.cast_final_safe<opr::Attention>().param()) {}

  SymbolVar build() const {
    return opr::Attention::make(inputs_[0], inputs_[1], inputs_[2],
                                {inputs_.begin() + 3, inputs_.end()}, param_);
  }

  bool take_any() {
    for (const size_t i : {0, 1, 2}) {
      if (take_scale(i) || take_transposition(i) || take_part(i)) return true;
    }
    return take_group();
  }

  bool take_output_order(const Order& order) {
    if (order.size() < 2 || order.back() != std::ssize(order) - 1) return false;
    param_.output_order = composed(param_.output_order, order);
    return true;
  }

 private:
  opr::AttentionView& view(size_t i) {
    return *std::array{&param_.queries, &param_.keys, &param_.values}[i];
  }

  bool take_scale(size_t i) {
    const dnn::ForkBarrier barrier;
    static const Pattern x = wildcard();
    static const Pattern factor = is_number();
    static const Pattern divisor = is_number();
    static const Pattern scaled = (x * factor) | (x / divisor);
    if (i == 2 || inputs_[i].dtype() != DType::Float32) return false;
    const std::optional<Match> found = match(scaled, inputs_[i]);
    if (!found || (*found)[x].type().shape != inputs_[i].type().shape) return false;
    const float scale = (*found)[factor] ? param_.scale * number((*found)[factor])
                                         : param_.scale / number((*found)[divisor]);
    if (!std::isnormal(scale)) return false;
    param_.scale = scale;
    inputs_[i] = (*found)[x];
    return true;
  }

  bool take_transposition(size_t i) {
    SymbolVar source = source_of<opr::Transpose>(inputs_[i]);
    const bool is_plain = static_cast<bool>(source);
    if (!is_plain) source = transposed_while_flat(inputs_[i]);
    if (!source) return false;
    view(i).order =
        composed(is_plain ? order_of(inputs_[i]) : matrix_transposition(source), view(i).order);
    inputs_[i] = source;
    return true;
  }

  bool take_part(size_t i) {
    if (view(i).part >= 0) return false;
    std::optional<Piece> piece = as_selection(inputs_[i]);
    if (!piece) piece = as_projected_heads(inputs_[i]);
    if (!piece) return false;
    Order order = view(i).order.empty() ? identity_order(rank_of(inputs_[i])) : view(i).order;
    for (int64_t& axis : order) axis += axis >= piece->axis ? 1 : 0;
    order.insert(order.begin(), piece->axis);
    view(i) = {composed(order, {}), piece->begin};
    inputs_[i] = piece->whole;
    return true;
  }

  bool take_group() {
    const auto is_whole = [&](size_t i) { return view(i).order.empty() && view(i).part < 0; };
    if (param_.group != 1 || !is_whole(1) || !is_whole(2)) return false;
    const auto [keys, group] = as_repetition(inputs_[1]);
    const auto [values, value_group] = as_repetition(inputs_[2]);
    if (!keys || !values || group != value_group) return false;
    inputs_[1] = keys;
    inputs_[2] = values;
    param_.group = group;
    return true;
  }

  SymbolVarArray inputs_;
  opr::Attention::Param param_;
};

}  // namespace

std::vector<Rule> attention_operand_rules() {
  const Pattern attention = is_op<opr::Attention>();
  const auto take_inputs = [](Rewrite& found) {
    Operands operands(found.root().owner());
    if (!operands.take_any()) return SymbolVar();
    while (operands.take_any()) {
    }
    return operands.build();
  };
  const auto take_output = [=](Rewrite& found) {
    Operands operands(found[attention].owner());
    return operands.take_output_order(order_of(found.root())) ? operands.build() : SymbolVar();
  };
  return {{"read_attention_operands", attention, take_inputs},
          {"write_attention_transposed", is_op<opr::Transpose>()(attention), take_output, true}};
}

}  // namespace graft::gopt
