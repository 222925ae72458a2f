#include "graft/opr/reshape.h"

#include <algorithm>

#include "graft/graph/registry.h"
#include "graft/opr/axes.h"
#include "graft/opr/io.h"

namespace graft::opr {
namespace {

// The result of adding or dropping the axes that input 1 lists, where only their number is known.
Shape with_unknown_axes(const Inference& inputs, int sign) {
  const Dim count = inputs.shape(1).nr_elements();
  if (!inputs.shape(0).has_rank() || !count.is_known() || count.value() > max_rank)
    return Shape::unknown();
  const int rank = inputs.shape(0).rank() + sign * static_cast<int>(count.value());
  return rank < 0 ? Shape::unknown() : Shape::of_rank(rank);
}

// The size that makes up the elements of `input` with the sizes in `others`. Equal symbols cancel,
// so that [n, 8, 4] over [n] is 32.
Dim size_left(const Shape& input, const std::vector<Dim>& others) {
  if (!input.has_rank()) return {};
  std::vector<Dim> dividend = input.dims();
  Shape divisor;
  for (const Dim& dim : others) {
    const auto same = dim.is_known() ? dividend.end() : std::ranges::find(dividend, dim);
    if (same != dividend.end()) {
      dividend.erase(same);
    } else {
      divisor.push_back(dim);
    }
  }
  return Shape(dividend).nr_elements() / divisor.nr_elements();
}

// The size that an entry of the shape stands for. A symbol may turn out to be -1, or a 0 that
// copies.
Dim size_meant(const Dim& entry, const Shape& input, int axis, bool zero_copies) {
  if (!entry.is_symbol()) return entry;
  if (!entry.is_never_negative()) return {};
  if (!zero_copies || (entry - 1).is_never_negative()) return entry;
  if (!input.has_rank()) return {};
  return axis >= input.rank() || entry == input[axis] ? entry
                                                      : Dim::opaque('z', entry, input[axis]);
}

}  // namespace

GRAFT_REGISTER_OPERATOR(GetVarShape);

SymbolVar GetVarShape::make(SymbolVar x, const OperatorNodeConfig& config) {
  return insert({x}, {}, config).output();
}

std::vector<TensorType> GetVarShape::infer(const Inference& inputs) const {
  return {{DType::Int64, {inputs.shape(0).has_rank() ? Dim(inputs.shape(0).rank()) : Dim()}}};
}

Values GetVarShape::infer_values(const Inference& inputs) const { return inputs.shape(0).dims(); }

Implementation GetVarShape::bind(const Binder& binder) const {
  return dnn::Kernel{.run = [shape = binder.input(0).shape()](const dnn::KernelArgs& args) {
    std::ranges::copy(shape, args.output<int64_t>(0));
  }};
}

GRAFT_REGISTER_OPERATOR(Reshape);

SymbolVar Reshape::make(SymbolVar x, SymbolVar shape, const Param& param,
                        const OperatorNodeConfig& config) {
  return insert({x, shape}, param, config).output();
}

SymbolVar Reshape::make(SymbolVar x, const TensorShape& shape, const Param& param,
                        const OperatorNodeConfig& config) {
  return make(x, integers(x.graph(), {shape.begin(), shape.end()}), param, config);
}

std::vector<TensorType> Reshape::infer(const Inference& inputs) const {
  const Shape& input = inputs.shape(0);
  const Shape asked = inputs.as_shape(1);
  if (!asked.has_rank()) return {{inputs.dtype(0), asked}};
  Shape shape = asked;
  std::vector<Dim> others;
  std::optional<int> open_axis;
  for (int i = 0; i < shape.rank(); ++i) {
    if (param().zero_copies && shape[i] == 0) {
      GRAFT_CHECK(!input.has_rank() || i < input.rank(), "cannot reshape ", input, " to ", asked,
                  ", whose 0 copies an axis that is not there");
      shape[i] = input.has_rank() ? input[i] : Dim();
    }
    if (shape[i] == -1) {
      GRAFT_CHECK(!open_axis, "expected at most one -1 in the shape, got ", asked);
      open_axis = i;
    } else {
      shape[i] = size_meant(shape[i], input, i, param().zero_copies);
      others.push_back(shape[i]);
    }
  }
  if (open_axis) {
    GRAFT_CHECK(Shape(others).nr_elements() != 0, "cannot reshape ", input, " to ", asked,
                ", where any size would do for -1");
    shape[*open_axis] = size_left(input, others);
  }
  const Dim count = input.nr_elements();
  const bool is_settled = input.is_known() && asked.is_known();
  GRAFT_CHECK(is_settled ? shape.nr_elements() == count : !differ(shape.nr_elements(), count),
              "cannot reshape ", input, ", which has ", count, " elements, to ", asked);
  return {{inputs.dtype(0), shape}};
}

GRAFT_REGISTER_OPERATOR(Squeeze);

SymbolVar Squeeze::make(SymbolVar x, SymbolVar axes, const OperatorNodeConfig& config) {
  return insert(axes ? SymbolVarArray{x, axes} : SymbolVarArray{x}, {}, config).output();
}

SymbolVar Squeeze::make(SymbolVar x, const std::vector<int64_t>& axes,
                        const OperatorNodeConfig& config) {
  return make(x, integers(x.graph(), axes), config);
}

std::vector<TensorType> Squeeze::infer(const Inference& inputs) const {
  const auto& [dtype, input] = inputs.type(0);
  const bool has_axes = inputs.nr_inputs() > 1;
  const auto axes = has_axes ? inputs.integers(1) : std::nullopt;
  if (has_axes && !axes) return {{dtype, with_unknown_axes(inputs, -1)}};
  if (has_axes ? !input.has_rank() : !input.is_known()) return {{dtype, Shape::unknown()}};
  const auto listed = axis_set(axes.value_or(std::vector<int64_t>()), input.rank());
  Shape shape;
  for (int i = 0; i < input.rank(); ++i) {
    GRAFT_CHECK(!listed[i] || !differ(input[i], 1), "expected size 1 on axis ", i, ", got ", input);
    if (has_axes ? !listed[i] : input[i] != 1) shape.push_back(input[i]);
  }
  return {{dtype, shape}};
}

GRAFT_REGISTER_OPERATOR(Unsqueeze);

SymbolVar Unsqueeze::make(SymbolVar x, SymbolVar axes, const OperatorNodeConfig& config) {
  return insert({x, axes}, {}, config).output();
}

SymbolVar Unsqueeze::make(SymbolVar x, const std::vector<int64_t>& axes,
                          const OperatorNodeConfig& config) {
  return make(x, integers(x.graph(), axes), config);
}

std::vector<TensorType> Unsqueeze::infer(const Inference& inputs) const {
  const auto& [dtype, input] = inputs.type(0);
  const auto axes = inputs.integers(1);
  if (!axes || !input.has_rank()) return {{dtype, with_unknown_axes(inputs, 1)}};
  const int rank = input.rank() + static_cast<int>(axes->size());
  const auto added = axis_set(*axes, rank);
  Shape shape;
  for (int i = 0, next = 0; i < rank; ++i) shape.push_back(added[i] ? Dim(1) : input[next++]);
  return {{dtype, shape}};
}

SymbolVar reshape_like(SymbolVar x, SymbolVar like) {
  return x.type().shape == like.type().shape ? x : x.reshape(like.symshape());
}

}  // namespace graft::opr

namespace graft {

SymbolVar SymbolVar::reshape(const TensorShape& shape) const {
  return opr::Reshape::make(*this, shape);
}
SymbolVar SymbolVar::reshape(SymbolVar shape) const { return opr::Reshape::make(*this, shape); }
SymbolVar SymbolVar::flatten() const { return reshape(TensorShape{-1}); }

SymbolVar SymbolVar::symshape() const {
  if (!type().shape.is_known()) return opr::GetVarShape::make(*this);
  const TensorShape shape = type().shape.known();
  return opr::integers(graph(), {shape.begin(), shape.end()});
}

}  // namespace graft
