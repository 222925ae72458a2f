#include "graft/opr/optimizer_step.h"

#include <cmath>

#include "graft/graph/registry.h"
#include "graft/opr/io.h"

namespace graft::opr {
namespace {

void check_constants(const OptimizerStep::Param& param) {
  for (const auto& [name, value] : {std::pair{"momentum", param.momentum},
                                    {"epsilon", param.epsilon},
                                    {"weight_decay", param.weight_decay}}) {
    GRAFT_CHECK(value >= 0 && std::isfinite(value), "expected ", name,
                " to be finite and at least 0, got ", value);
  }
  for (const double beta : {param.beta1, param.beta2}) {
    GRAFT_CHECK(beta >= 0 && beta < 1, "expected betas from 0 to below 1, got ", beta);
  }
}

void check_control(const TensorType& type, std::string_view name, DType dtype) {
  GRAFT_CHECK(
      type.dtype == dtype && (!type.shape.is_known() || type.shape.known().total_nr_elems() == 1),
      "expected the ", name, " to be one ", dtype, ", got ", type);
}

}  // namespace

GRAFT_REGISTER_OPERATOR(OptimizerStep);

SymbolVar OptimizerStep::make(SymbolVar parameter, const SymbolVarArray& states, SymbolVar gradient,
                              const Controls& controls, const Param& param,
                              const OperatorNodeConfig& config) {
  const auto or_else = [&](SymbolVar given, double value, DType dtype) {
    return given ? given
                 : ImmutableTensor::make(parameter.graph(), HostTensorND::full({}, value, dtype));
  };
  GRAFT_CHECK(controls.step || param.rule == Rule::Sgd, param.rule, " needs the step's number");
  SymbolVarArray inputs = {parameter};
  inputs.insert(inputs.end(), states.begin(), states.end());
  inputs.insert(inputs.end(),
                {gradient, controls.learning_rate, or_else(controls.step, 1, DType::Int64),
                 or_else(controls.gradient_scale, 1, DType::Float32),
                 or_else(controls.loss, 0, DType::Float32)});
  return insert(inputs, param, config).output();
}

std::vector<TensorType> OptimizerStep::infer(const Inference& inputs) const {
  check_constants(param());
  const size_t gradient = 1 + param().nr_states();
  GRAFT_CHECK(inputs.nr_inputs() == gradient + 5, "expected a parameter, ", param().nr_states(),
              " states, a gradient and four controls, got ", inputs.nr_inputs(), " inputs");
  TensorType type{inputs.common_dtype(0, gradient + 1), inputs.shape(0)};
  GRAFT_CHECK(type.dtype == DType::Float32 || type.dtype == DType::Float64,
              "expected a float32 or float64 parameter, got ", type);
  for (size_t i = 1; i <= gradient; ++i) type.shape = merge(type.shape, inputs.shape(i));
  check_control(inputs.type(gradient + 1), "learning rate", DType::Float32);
  check_control(inputs.type(gradient + 2), "step", DType::Int64);
  check_control(inputs.type(gradient + 3), "gradient scale", DType::Float32);
  check_control(inputs.type(gradient + 4), "loss", DType::Float32);
  std::vector<TensorType> outputs(gradient, type);
  return outputs;
}

Implementation OptimizerStep::bind(const Binder& binder) const {
  return binder.kernel<dnn::OptimizerStep>(param());
}

}  // namespace graft::opr
