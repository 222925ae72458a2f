#include "graft/opr/scatter.h"

#include "graft/graph/registry.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"

namespace graft::opr {
namespace {

SymbolVar as_indices(SymbolVar indices) {
  return is_integer(indices.dtype()) ? Cast::make(indices, DType::Int64) : indices;
}

// `moved` is the shape of what is gathered from input 0, or scattered into it.
void check_places(const Inference& inputs, const Shape& moved, int64_t signed_axis) {
  GRAFT_CHECK(inputs.dtype(1) == DType::Int64, "expected int64 indices, got ", inputs.type(1));
  const Shape& data = inputs.shape(0);
  if (!data.has_rank()) return;
  const int axis = normalize_axis(signed_axis, data.rank());
  const Shape shape = moved.with_rank(data.rank(), "the indices");
  for (int i = 0; i < data.rank(); ++i) {
    GRAFT_CHECK(i == axis || !shape[i].is_known() || !data[i].is_known() ||
                    shape[i].value() <= data[i].value(),
                "expected indices that fit into ", data, " on all axes but ", axis, ", got ",
                shape);
  }
}

// The gradients of one scatter.
class ScatterGradient {
 public:
  ScatterGradient(const GradQuery& query, int64_t axis)
      : x_(query.input(0)),
        updates_(query.input(2)),
        indices_(broadcast_like(query.input(1), updates_)),
        y_(query.output()),
        g_(query.output_grad()),
        axis_(axis) {}

  SymbolVar of_data(ScatterElements::Mode mode) const {
    if (mode == ScatterElements::Mode::Add) return g_;
    if (mode == ScatterElements::Mode::Replace) return scatter(g_, zeros_like(updates_), mode);
    if (mode == ScatterElements::Mode::Multiply) return scatter(g_, updates_, mode);
    return share() * data_wins();
  }

  SymbolVar of_updates(ScatterElements::Mode mode) const {
    if (mode == ScatterElements::Mode::Add) return gather(g_);
    if (mode == ScatterElements::Mode::Replace) return only(is_last(), gather(g_));
    if (mode != ScatterElements::Mode::Multiply) return gather(share()) * update_wins();
    const SymbolVar is_zero = equal(updates_, 0);
    const SymbolVar zeros = Cast::make(is_zero, x_.dtype());
    const SymbolVar factors = where(is_zero, x_.make_scalar(1), updates_);
    return only(equal(gather(scatter(zeros_like(x_), zeros, ScatterElements::Mode::Add)), zeros),
                gather(g_ * scatter(x_, factors, mode)) / factors);
  }

 private:
  static SymbolVar only(SymbolVar condition, SymbolVar x) {
    return where(condition, x, x.make_scalar(0));
  }
  SymbolVar gather(SymbolVar x) const { return GatherElements::make(x, indices_, axis_); }
  SymbolVar scatter(SymbolVar x, SymbolVar updates, ScatterElements::Mode mode) const {
    return ScatterElements::make(x, indices_, updates, {axis_, mode});
  }

  // Which updates no later one replaces.
  SymbolVar is_last() const {
    const SymbolVar order = reshape_like(arange(nr_elements(updates_, DType::Int64)), updates_);
    return equal(gather(scatter(broadcast_like(order.make_scalar(0), x_), order,
                                ScatterElements::Mode::Replace)),
                 order);
  }

  SymbolVar data_wins() const { return Cast::make(equal(x_, y_), x_.dtype()); }
  SymbolVar update_wins() const { return Cast::make(equal(updates_, gather(y_)), x_.dtype()); }
  SymbolVar share() const {
    return g_ / scatter(data_wins(), update_wins(), ScatterElements::Mode::Add);
  }

  SymbolVar x_;
  SymbolVar updates_;
  SymbolVar indices_;
  SymbolVar y_;
  SymbolVar g_;
  int64_t axis_;
};

}  // namespace

GRAFT_REGISTER_OPERATOR(GatherElements);

SymbolVar GatherElements::make(SymbolVar x, SymbolVar indices, int64_t axis,
                               const OperatorNodeConfig& config) {
  return insert({x, as_indices(indices)}, {axis}, config).output();
}

std::vector<TensorType> GatherElements::infer(const Inference& inputs) const {
  check_places(inputs, inputs.shape(1), param().axis);
  return {{inputs.dtype(0), inputs.shape(1)}};
}

Implementation GatherElements::bind(const Binder& binder) const {
  return binder.kernel<dnn::GatherElements>(param());
}

std::optional<SymbolVar> GatherElements::grad(const GradQuery& query) const {
  return ScatterElements::make(zeros_like(query.input(0)), query.input(1), query.output_grad(),
                               {param().axis, ScatterElements::Mode::Add});
}

GRAFT_REGISTER_OPERATOR(ScatterElements);

SymbolVar ScatterElements::make(SymbolVar x, SymbolVar indices, SymbolVar updates,
                                const Param& param, const OperatorNodeConfig& config) {
  return insert({x, as_indices(indices), updates}, param, config).output();
}

std::vector<TensorType> ScatterElements::infer(const Inference& inputs) const {
  GRAFT_CHECK(inputs.dtype(0) == inputs.dtype(2), "expected updates of ", inputs.dtype(0), ", got ",
              inputs.type(2));
  GRAFT_CHECK(!differ(broadcast(inputs.shape(1), inputs.shape(2)), inputs.shape(2)),
              "expected indices that broadcast to ", inputs.shape(2), ", got ", inputs.shape(1));
  check_places(inputs, inputs.shape(2), param().axis);
  return {inputs.type(0)};
}

Implementation ScatterElements::bind(const Binder& binder) const {
  return binder.kernel<dnn::ScatterElements>(param());
}

std::optional<SymbolVar> ScatterElements::grad(const GradQuery& query) const {
  const ScatterGradient gradient(query, param().axis);
  return query.wrt == 0 ? gradient.of_data(param().mode) : gradient.of_updates(param().mode);
}

}  // namespace graft::opr
