#include "graft/opr/recurrence.h"

#include "graft/dnn/adjoints.h"
#include "graft/graph/registry.h"
#include "graft/opr/adjoints.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/gradient_shape.h"

namespace graft::opr {
namespace {

std::vector<TensorType> output_types(const Recurrence::Param& param, const Inference& inputs) {
  const DType dtype = inputs.common_float_dtype(0, 3);
  GRAFT_CHECK(inputs.dtype(3) == DType::Int64, "expected int64 lengths, got ", inputs.type(3));
  GRAFT_CHECK(inputs.dtype(4) == dtype, "expected extra weights of ", dtype, ", got ",
              inputs.type(4));
  const Shape projected = inputs.shape(0).with_rank(4, "the projected input");
  const Shape weights = inputs.shape(1).with_rank(3, "the weights");
  const Dim directions = merge(weights[0], projected[2]);
  GRAFT_CHECK(!differ(directions, 1) || !differ(directions, 2), "expected 1 or 2 directions, got ",
              directions);
  const Dim& batch = projected[1];
  const Dim& units = weights[2];
  const Dim width = units * param.nr_gates();
  const Shape state{param.is_lstm() ? 2 : 1, directions, batch, units};
  const std::pair<std::string_view, Shape> expected[] = {
      {"a projected input", {projected[0], batch, directions, width}},
      {"weights", {directions, width, units}},
      {"a state", state},
      {"lengths", {batch}},
      {"extra weights", {directions, units * 3}}};
  for (size_t i = 0; const auto& [what, shape] : expected) {
    GRAFT_CHECK(!differ(inputs.shape(i), shape), "expected ", what, " of shape ", shape, ", got ",
                inputs.shape(i));
    ++i;
  }
  return {{dtype, {projected[0], directions, batch, units}}, {dtype, state}};
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Recurrence);

SymbolVarArray Recurrence::make(SymbolVar projected, SymbolVar weights, SymbolVar state,
                                SymbolVar lengths, SymbolVar extra, const Param& param,
                                const OperatorNodeConfig& config) {
  return insert({projected, weights, state, lengths, extra}, param, config).outputs();
}

std::vector<TensorType> Recurrence::infer(const Inference& inputs) const {
  return output_types(param(), inputs);
}

Implementation Recurrence::bind(const Binder& binder) const {
  return binder.kernel<dnn::Recurrence>(param());
}

std::optional<SymbolVar> Recurrence::grad(const GradQuery& query) const {
  SymbolVarArray inputs = query.node.inputs();
  for (size_t i = 0; i < 2; ++i) {
    inputs.push_back(query.output_grad(i) ? query.output_grad(i) : zeros_like(query.output(i)));
  }
  return RecurrenceBackward::make(inputs, param())[std::min<size_t>(query.wrt, 3)];
}

GRAFT_REGISTER_OPERATOR(RecurrenceBackward);

SymbolVarArray RecurrenceBackward::make(const SymbolVarArray& inputs, const Param& param,
                                        const OperatorNodeConfig& config) {
  return insert(inputs, param, config).outputs();
}

std::vector<TensorType> RecurrenceBackward::infer(const Inference& inputs) const {
  const std::vector<TensorType> outputs = output_types(param(), inputs);
  inputs.common_float_dtype(4);
  for (size_t i = 0; i < 2; ++i) check_gradient_shape(outputs[i].shape, inputs.shape(5 + i));
  return {inputs.type(0), inputs.type(1), inputs.type(2), inputs.type(4)};
}

Implementation RecurrenceBackward::bind(const Binder& binder) const {
  return binder.kernel<dnn::RecurrenceBackward>(param());
}

std::string Recurrence::title() const { return cat(param().cell, "Recurrence"); }

}  // namespace graft::opr
