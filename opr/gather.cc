#include "graft/opr/gather.h"

#include "graft/dnn/adjoints.h"
#include "graft/graph/registry.h"
#include "graft/opr/adjoints.h"
#include "graft/opr/gradient_shape.h"
#include "graft/opr/integer_lists.h"

namespace graft::opr {
namespace {

// The shape that input 1 gathers from `data`.
Shape gathered_shape(const Inference& inputs, const Shape& data, int64_t signed_axis) {
  const auto& [index_type, indices] = inputs.type(1);
  GRAFT_CHECK(index_type == DType::Int32 || index_type == DType::Int64,
              "expected int32 or int64 indices, got ", inputs.type(1));
  if (!data.has_rank()) return Shape::unknown();
  const int axis = normalize_axis(signed_axis, data.rank());
  if (!indices.has_rank()) return Shape::unknown();
  for (const Dim& index : small_values(inputs, 1).value_or(std::vector<Dim>())) {
    if (!index.is_known() || !data[axis].is_known()) continue;
    GRAFT_CHECK(index.value() >= -data[axis].value() && index.value() < data[axis].value(),
                "index ", index, " is out of range for axis ", axis, " of ", data);
  }
  std::vector<Dim> dims = data.dims();
  dims.insert(dims.erase(dims.begin() + axis), indices.dims().begin(), indices.dims().end());
  return Shape(std::move(dims));
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Gather);

SymbolVar Gather::make(SymbolVar x, SymbolVar indices, int64_t axis,
                       const OperatorNodeConfig& config) {
  return insert({x, indices}, {axis}, config).output();
}

std::vector<TensorType> Gather::infer(const Inference& inputs) const {
  return {{inputs.dtype(0), gathered_shape(inputs, inputs.shape(0), param().axis)}};
}

Values Gather::infer_values(const Inference& inputs) const {
  const Values data = small_values(inputs, 0);
  const Values indices = small_values(inputs, 1);
  if (!data || !indices || data->empty()) return std::nullopt;
  const TensorShape shape = inputs.shape(0).known();
  const int axis = normalize_axis(param().axis, shape.ndim);
  const int64_t inner = shape.product(axis + 1, shape.ndim);
  std::vector<Dim> result;
  for (auto block = data->begin(); block != data->end(); block += shape[axis] * inner) {
    for (const Dim& index : *indices) {
      if (!index.is_known()) return std::nullopt;
      const auto slice = block + (index.value() + shape[axis]) % shape[axis] * inner;
      result.insert(result.end(), slice, slice + inner);
    }
  }
  return result;
}

Implementation Gather::bind(const Binder& binder) const {
  return binder.kernel<dnn::Gather>(param());
}

std::optional<SymbolVar> Gather::grad(const GradQuery& query) const {
  return GatherBackward::make(query.output_grad(), query.input(1), query.input(0), param().axis);
}

GRAFT_REGISTER_OPERATOR(GatherBackward);

SymbolVar GatherBackward::make(SymbolVar grad, SymbolVar indices, SymbolVar like, int64_t axis,
                               const OperatorNodeConfig& config) {
  return insert({grad, indices, like}, {axis}, config).output();
}

std::vector<TensorType> GatherBackward::infer(const Inference& inputs) const {
  check_gradient_shape(gathered_shape(inputs, inputs.shape(2), param().axis), inputs.shape(0));
  return {{inputs.common_float_dtype(0, 1), inputs.shape(2)}};
}

Implementation GatherBackward::bind(const Binder& binder) const {
  return binder.kernel<dnn::GatherBackward>(param());
}

std::optional<SymbolVar> GatherBackward::grad(const GradQuery& query) const {
  return Gather::make(query.output_grad(), query.input(1), param().axis);
}

}  // namespace graft::opr
