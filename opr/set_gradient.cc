#include "graft/opr/set_gradient.h"

#include "graft/graph/network.h"
#include "graft/graph/registry.h"
#include "graft/opr/body_building.h"
#include "graft/opr/reshape.h"

namespace graft::opr {

GRAFT_REGISTER_OPERATOR(StopGradient);

SymbolVar StopGradient::make(SymbolVar x, const OperatorNodeConfig& config) {
  return insert({x}, {}, config).output();
}

GRAFT_REGISTER_OPERATOR(SetGradient);

SymbolVar SetGradient::make(SymbolVar value, const SymbolVarArray& inputs, const BodyBuilder& rule,
                            const OperatorNodeConfig& config) {
  const SymbolVarArray all = joined({{value}, inputs});
  return insert(all, {make_subgraph(types_of(all), rule)}, config).output();
}

std::vector<TensorType> SetGradient::infer(const Inference& inputs) const {
  inputs.common_float_dtype(0, 1);
  const std::vector<TensorType> gradients = param().rule.infer(inputs);
  size_t count = 0;
  for (size_t i = 1; i < inputs.nr_inputs(); ++i) {
    if (!is_floating(inputs.dtype(i)) || count++ >= gradients.size()) continue;
    const TensorType& given = gradients[count - 1];
    GRAFT_CHECK(given.dtype == inputs.dtype(i) && !differ(given.shape, inputs.shape(i)),
                "expected the rule to give ", inputs.type(i), " for input ", i - 1, ", got ",
                given);
  }
  GRAFT_CHECK(count == gradients.size(), "expected the rule to give ", count,
              " gradients, one for each floating-point input, got ", gradients.size());
  return {inputs.type(0)};
}

std::optional<SymbolVar> SetGradient::grad(const GradQuery& query) const {
  if (query.wrt == 0) return SymbolVar();
  SymbolVarArray arguments = query.node.inputs();
  arguments[0] = query.output_grad();
  const size_t place = real_places(std::span(arguments).first(query.wrt), 1).size();
  return reshape_like(param().rule.apply(arguments)[place], query.input(query.wrt));
}

std::vector<TensorType> StopGradient::infer(const Inference& inputs) const {
  return {inputs.type(0)};
}

}  // namespace graft::opr
