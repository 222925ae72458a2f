#include "graft/opr/reduce.h"

#include "graft/graph/registry.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/axes.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/integer_lists.h"
#include "graft/opr/io.h"
#include "graft/opr/reshape.h"

namespace graft::opr {
namespace {

std::bitset<max_rank> reduced_axes(const ReduceParam& param, int rank) {
  return param.axes.empty() ? std::bitset<max_rank>().set() : axis_set(param.axes, rank);
}

// `kept` is the output's shape at the input's rank.
Implementation bind_reduction(const Binder& binder, Reduce::Mode mode, const TensorShape& kept) {
  if (kept == binder.input(0).shape() && mode != Reduce::Mode::SumSquare) return View{};
  dnn::Problem problem = binder.problem();
  problem.outputs = {TensorLayout(kept, binder.output().dtype)};
  return binder.kernel<dnn::Reduce>({mode}, problem);
}

// For each element, the product of the others. Zeros are counted apart instead of divided by. A
// single zero among the others stays as a factor, which keeps the second derivative right.
SymbolVar product_of_others(SymbolVar x, const std::vector<int64_t>& axes) {
  const auto sum_of_others = [&](SymbolVar v) { return reduce_sum(v, axes, true) - v; };
  const SymbolVar zero = x.make_scalar(0);
  const SymbolVar one = x.make_scalar(1);
  const SymbolVar is_zero = equal(x, zero);
  const SymbolVar factor = where(is_zero, one, x);
  const SymbolVar zeros = sum_of_others(Cast::make(is_zero, x.dtype()));
  const SymbolVar lone_zero =
      where(equal(zeros, one), sum_of_others(where(is_zero, x, zero)), zero);
  return reduce_prod(factor, axes, true) / factor * where(equal(zeros, zero), one, lone_zero);
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Reduce);

SymbolVar Reduce::make(SymbolVar x, const Param& param, const OperatorNodeConfig& config) {
  return insert({x}, param, config).output();
}

std::vector<TensorType> Reduce::infer(const Inference& inputs) const {
  const auto& [dtype, shape] = inputs.type(0);
  GRAFT_CHECK(dtype != DType::Bool || param().mode == Reduce::Mode::Max ||
                  param().mode == Reduce::Mode::Min,
              "expected numbers, got ", inputs.type(0));
  if (param().axes.empty() && !param().keep_dims) return {{dtype, {}}};
  if (!shape.has_rank()) return {{dtype, Shape::unknown()}};
  const auto reduced = reduced_axes(param(), shape.rank());
  Shape result;
  for (int i = 0; i < shape.rank(); ++i) {
    if (!reduced[i] || param().keep_dims) result.push_back(reduced[i] ? Dim(1) : shape[i]);
  }
  return {{dtype, result}};
}

Values Reduce::infer_values(const Inference& inputs) const {
  const Shape& shape = inputs.shape(0);
  if (param().mode != Reduce::Mode::Product || !shape.is_known() || shape.rank() != 1)
    return std::nullopt;
  const Values factors = small_values(inputs, 0);
  return factors ? Values({Shape(*factors).nr_elements()}) : std::nullopt;
}

Implementation Reduce::bind(const Binder& binder) const {
  TensorShape kept = binder.input(0);
  const auto reduced = reduced_axes(param(), kept.ndim);
  for (int i = 0; i < kept.ndim; ++i) kept[i] = reduced[i] ? 1 : kept[i];
  return bind_reduction(binder, param().mode, kept);
}

std::optional<SymbolVar> Reduce::grad(const GradQuery& query) const {
  const std::vector<int64_t>& axes = param().axes;
  const auto kept = [&](SymbolVar v) {
    return param().keep_dims || axes.empty() ? v : Unsqueeze::make(v, axes);
  };
  const SymbolVar x = query.input(0);
  const SymbolVar g = kept(query.output_grad());
  switch (param().mode) {
    case Reduce::Mode::Sum:
      return broadcast_like(g, x);
    case Reduce::Mode::Mean: {
      const SymbolVar share =
          nr_elements(query.output(), DType::Float64) / nr_elements(x, DType::Float64);
      return broadcast_like(g * Cast::make(share, g.dtype()), x);
    }
    case Reduce::Mode::SumSquare:
      return x * (g * 2);
    case Reduce::Mode::Product:
      return g * product_of_others(x, axes);
    case Reduce::Mode::Max:
    case Reduce::Mode::Min:
      break;
  }
  const SymbolVar chosen = Cast::make(equal(x, kept(query.output())), x.dtype());
  return chosen * (g / reduce_sum(chosen, axes, true));
}

void Reduce::channels_last(ChannelsLast& layout) const {
  if (!layout.is_converted(0)) return;
  const int rank = layout.node().input(0).type().shape.rank();
  const auto reduced = reduced_axes(param(), rank);
  Param moved{.mode = param().mode, .keep_dims = param().keep_dims};
  bool keeps_space = false;
  for (int axis = 0; axis < rank; ++axis) {
    if (reduced[axis]) moved.axes.push_back(ChannelsLast::moved_axis(axis, rank));
    keeps_space = keeps_space || (axis >= 2 && !reduced[axis]);
  }
  // With axes dropped, what is left must be in its old order.
  if (!moved.keep_dims && !reduced[1] && keeps_space) return;
  layout.replace({make(layout.image(0, rank), moved)}, moved.keep_dims ? 1 : 0);
}

GRAFT_REGISTER_OPERATOR(SumLike);

SymbolVar SumLike::make(SymbolVar x, SymbolVar like, const OperatorNodeConfig& config) {
  return insert({x, like}, {}, config).output();
}

std::vector<TensorType> SumLike::infer(const Inference& inputs) const {
  GRAFT_CHECK(inputs.dtype(0) != DType::Bool, "expected numbers, got ", inputs.type(0));
  GRAFT_CHECK(!differ(broadcast(inputs.shape(0), inputs.shape(1)), inputs.shape(0)),
              "expected a shape that broadcasts to ", inputs.shape(0), ", got ", inputs.shape(1));
  return {{inputs.dtype(0), inputs.shape(1)}};
}

Implementation SumLike::bind(const Binder& binder) const {
  TensorShape kept;
  while (kept.ndim + binder.output().ndim < binder.input(0).ndim) kept.push_back(1);
  for (const int64_t size : binder.output()) kept.push_back(size);
  return bind_reduction(binder, Reduce::Mode::Sum, kept);
}

std::optional<SymbolVar> SumLike::grad(const GradQuery& query) const {
  return broadcast_like(query.output_grad(), query.input(0));
}

void SumLike::channels_last(ChannelsLast& layout) const {
  const Shape& like = layout.node().input(1).type().shape;
  if (!layout.is_converted(0) || !like.has_rank()) return;
  const int rank = layout.node().input(0).type().shape.rank();
  if (like.rank() == rank) {
    layout.replace(make(layout.image(0, rank), layout.image(1, rank)));
  } else if (like.rank() < rank && like.nr_elements().is_known() &&
             (like.nr_elements() == 1 ||
              (like.rank() == rank - 1 && like.nr_elements() == like[0]))) {
    // One sum, or one for each channel, is the same memory in both layouts.
    const SymbolVar sums = make(layout.image(0, rank), layout.image(1, rank));
    layout.replace({reshape_like(sums, layout.input(1))}, 0);
  }
}

SymbolVar sum_like(SymbolVar x, SymbolVar like) {
  return x.type().shape == like.type().shape ? x : SumLike::make(x, like);
}

SymbolVar reduce_sum(SymbolVar x, const std::vector<int64_t>& axes, bool keep_dims) {
  return Reduce::make(x, {Reduce::Mode::Sum, axes, keep_dims});
}

SymbolVar reduce_mean(SymbolVar x, const std::vector<int64_t>& axes, bool keep_dims) {
  return Reduce::make(x, {Reduce::Mode::Mean, axes, keep_dims});
}

SymbolVar reduce_prod(SymbolVar x, const std::vector<int64_t>& axes, bool keep_dims) {
  return Reduce::make(x, {Reduce::Mode::Product, axes, keep_dims});
}

SymbolVar reduce_max(SymbolVar x, const std::vector<int64_t>& axes, bool keep_dims) {
  return Reduce::make(x, {Reduce::Mode::Max, axes, keep_dims});
}

SymbolVar reduce_min(SymbolVar x, const std::vector<int64_t>& axes, bool keep_dims) {
  return Reduce::make(x, {Reduce::Mode::Min, axes, keep_dims});
}

SymbolVar nr_elements(SymbolVar x, DType dtype) {
  return Cast::make(reduce_prod(x.symshape()), dtype);
}

std::string Reduce::title() const { return cat("Reduce", param().mode); }

}  // namespace graft::opr
