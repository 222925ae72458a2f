#include "graft/opr/attention.h"

#include <algorithm>
#include <numeric>

#include "graft/dnn/attention.h"
#include "graft/graph/registry.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/softmax.h"
#include "graft/opr/transpose.h"

namespace graft::opr {
namespace {

using Order = std::vector<int64_t>;

constexpr size_t first_mask = dnn::Attention::first_mask;
static_assert(Attention::most_masks <= dnn::Attention::most_masks);

Shape permuted(const Shape& shape, const Order& order, std::string_view what) {
  if (order.empty()) return shape;
  Order axes(order.size());
  std::iota(axes.begin(), axes.end(), 0);
  GRAFT_CHECK(order.size() <= max_rank && std::ranges::is_permutation(order, axes),
              "expected a permutation as the order of ", what, ", got ", order);
  const Shape ranked = shape.with_rank(static_cast<int>(order.size()), what);
  Shape result;
  for (const int64_t axis : order) result.push_back(ranked[axis]);
  return result;
}

Shape viewed(const Shape& input, const AttentionView& view, int64_t group, std::string_view what) {
  Shape shape = permuted(input, view.order, what);
  GRAFT_CHECK(view.part >= -1, "expected a part of ", what, " from -1, got ", view.part);
  if (!shape.has_rank()) return shape;
  const int least_rank = 2 + (view.part >= 0 ? 1 : 0) + (group > 1 ? 1 : 0);
  GRAFT_CHECK(shape.rank() >= least_rank, "expected ", what, " to have rank ", least_rank,
              " or more, got ", input);
  if (view.part >= 0) {
    GRAFT_CHECK(!shape[0].is_known() || view.part < shape[0].value(), "there is no part ",
                view.part, " of ", what, " in ", shape);
    shape = Shape(std::vector<Dim>(shape.dims().begin() + 1, shape.dims().end()));
  }
  if (group > 1) shape[shape.rank() - 3] = shape[shape.rank() - 3] * group;
  return shape;
}

const Dim& from_back(const Shape& shape, int place) { return shape[shape.rank() - place]; }

// The leading axes of `a` and `b` together, and then a matrix.
Shape matrices(const Shape& a, const Shape& b, const Dim& rows, const Dim& columns) {
  const auto leading = [](const Shape& x) {
    return Shape(std::vector<Dim>(x.dims().begin(), x.dims().end() - 2));
  };
  Shape shape = broadcast(leading(a), leading(b));
  shape.push_back(rows);
  shape.push_back(columns);
  return shape;
}

TensorLayout viewed(const TensorLayout& input, const AttentionView& view, int64_t& offset) {
  TensorLayout layout = view.order.empty() ? input : input.permuted(view.order);
  if (view.part < 0) return layout;
  offset = view.part * layout.stride[0];
  std::shift_left(layout.dims.begin(), layout.dims.end(), 1);
  std::shift_left(layout.stride.begin(), layout.stride.end(), 1);
  --layout.ndim;
  return layout;
}

// Makes two axes of the heads, where the second counts those of one group. A shared operand has one
// head for each group.
void split_heads(TensorLayout& layout, int64_t group, bool is_shared) {
  const int heads = layout.ndim - 3;
  layout.push_back(0);
  for (int axis = layout.ndim - 1; axis > heads; --axis) {
    layout[axis] = layout[axis - 1];
    layout.stride[axis] = layout.stride[axis - 1];
  }
  layout[heads + 1] = group;
  if (is_shared) {
    layout.stride[heads + 1] = 0;
  } else {
    layout[heads] /= group;
    layout.stride[heads] *= group;
  }
}

SymbolVar viewed(SymbolVar x, const AttentionView& view, int64_t group) {
  ComputingGraph& graph = x.graph();
  if (!view.order.empty()) x = Transpose::make(x, view.order);
  if (view.part >= 0) {
    x = Gather::make(x, ImmutableTensor::make(graph, HostTensorND::of<int64_t>({}, {view.part})));
  }
  if (group == 1) return x;
  const SymbolVar factors = integers(graph, {group, 1, 1});
  const SymbolVar sizes = Concat::make({Slice::make(x.symshape(), {{.end = -3}}),
                                        Slice::make(x.symshape(), {{.start = -3}}) * factors},
                                       0);
  return Unsqueeze::make(x, Order{-3}).broadcast(factors).reshape(sizes);
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Attention);

SymbolVar Attention::make(SymbolVar queries, SymbolVar keys, SymbolVar values,
                          const SymbolVarArray& masks, const Param& param,
                          const OperatorNodeConfig& config) {
  SymbolVarArray inputs = {queries, keys, values};
  inputs.insert(inputs.end(), masks.begin(), masks.end());
  return insert(inputs, param, config).output();
}

std::vector<TensorType> Attention::infer(const Inference& inputs) const {
  const DType dtype = inputs.common_float_dtype(0, first_mask);
  const int64_t group = param().group;
  const Order& order = param().output_order;
  GRAFT_CHECK(!is_half(dtype), "expected float32 or float64, got ", dtype);
  GRAFT_CHECK(group >= 1 && group <= INT32_MAX, "expected a group of 1 or more, got ", group);
  GRAFT_CHECK(order.empty() || order.back() == std::ssize(order) - 1,
              "expected an output order that leaves the last axis last, got ", order);
  const Shape q = viewed(inputs.shape(0), param().queries, 1, "the queries");
  const Shape k = viewed(inputs.shape(1), param().keys, group, "the keys");
  const Shape v = viewed(inputs.shape(2), param().values, group, "the values");
  Shape shape = Shape::unknown();
  if (q.has_rank() && k.has_rank()) {
    GRAFT_CHECK(!differ(from_back(q, 1), from_back(k, 1)),
                "expected queries and keys of one length, got ", q, " and ", k);
    shape = matrices(q, k, from_back(q, 2), from_back(k, 2));
  }
  for (size_t i = first_mask; i < inputs.nr_inputs(); ++i) {
    GRAFT_CHECK(inputs.dtype(i) == dtype || inputs.dtype(i) == DType::Bool, "expected a mask of ",
                dtype, " or bool, got ", inputs.type(i));
    shape = broadcast(shape, inputs.shape(i));
  }
  if (shape.has_rank() && v.has_rank()) {
    GRAFT_CHECK(!differ(from_back(shape, 1), from_back(v, 2)),
                "expected a value for each key, got scores of shape ", shape, " and values ", v);
    shape = matrices(shape, v, from_back(shape, 2), from_back(v, 1));
  } else {
    shape = Shape::unknown();
  }
  return {{dtype, permuted(shape, order, "the result")}};
}

Implementation Attention::bind(const Binder& binder) const {
  dnn::Attention::Param plain{param().scale, param().fill, param().zero_nan};
  dnn::Problem problem = binder.problem();
  std::vector<TensorLayout>& in = problem.inputs;
  TensorLayout& output = problem.outputs[0];
  in[0] = viewed(in[0], param().queries, plain.query_offset);
  in[1] = viewed(in[1], param().keys, plain.key_offset);
  in[2] = viewed(in[2], param().values, plain.value_offset);
  Order back = param().output_order;
  for (int64_t i = 0; i < std::ssize(back); ++i) back[param().output_order[i]] = i;
  if (!back.empty()) output = output.permuted(back);

  const int rows = output.ndim - 2;
  const int64_t group = param().group;
  const int64_t keys = in[2][in[2].ndim - 2];
  for (size_t i = 0; i < in.size(); ++i) {
    const bool is_shared = i == 1 || i == 2;
    TensorShape shape = output.shape();
    shape[rows + 1] = i < first_mask ? in[i][in[i].ndim - 1] : keys;
    if (is_shared) shape[rows] = keys;
    if (is_shared && group > 1) shape[rows - 1] /= group;
    in[i] = in[i].broadcast_to(shape);
    if (group > 1) split_heads(in[i], group, is_shared);
  }
  if (group > 1) split_heads(output, group, false);
  return binder.kernel<dnn::Attention>(plain, problem);
}

SymbolVarArray Attention::decompose(const SymbolVarArray& inputs) const {
  const SymbolVar q = viewed(inputs[0], param().queries, 1);
  const SymbolVar k = viewed(inputs[1], param().keys, param().group);
  const SymbolVar v = viewed(inputs[2], param().values, param().group);
  SymbolVar scores = MatrixMul::make(q, k, {.transpose_b = true}) * param().scale;
  for (const SymbolVar mask : std::span(inputs).subspan(first_mask)) {
    scores = mask.dtype() == DType::Bool ? where(mask, scores, q.make_scalar(param().fill))
                                         : scores + mask;
  }
  SymbolVar weights = Softmax::make(scores);
  if (param().zero_nan) {
    weights = where(Elemwise::make({weights}, Elemwise::Mode::IsNan), q.make_scalar(0), weights);
  }
  const SymbolVar y = MatrixMul::make(weights, v);
  return {param().output_order.empty() ? y : Transpose::make(y, param().output_order)};
}

}  // namespace graft::opr
