#include "graft/opr/elemwise_chain.h"

#include "graft/dnn/elemwise_table.h"
#include "graft/graph/transient_operators.h"
#include "graft/opr/elemwise.h"

namespace graft::opr {
namespace {

using Chain = dnn::ElemwiseChain;

Chain::Param parsed(const ElemwiseChainParam& param) {
  const size_t count = param.functions.size();
  GRAFT_CHECK(
      count <= Chain::max_steps && param.alphas.size() == count && param.betas.size() == count,
      "expected at most ", Chain::max_steps, " functions with an alpha and a beta each, got ",
      count, ", ", param.alphas.size(), " and ", param.betas.size());
  Chain::Param chain;
  auto operand = param.operands.begin();
  for (size_t i = 0; i < count; ++i) {
    auto function = from_attributes<dnn::Elemwise::Param>({{"mode", param.functions[i]}});
    function.alpha = param.alphas[i];
    function.beta = param.betas[i];
    const int arity = dnn::info(function.mode).arity;
    GRAFT_CHECK(param.operands.end() - operand >= arity, "the operands ", param.operands,
                " are too few for the functions ", param.functions);
    chain.steps.push_back({function, {operand, operand + arity}});
    operand += arity;
  }
  GRAFT_CHECK(operand == param.operands.end(), "the operands ", param.operands,
              " are too many for the functions ", param.functions);
  for (const int64_t step : param.outputs) {
    GRAFT_CHECK(static_cast<size_t>(step) < count && std::ranges::count(param.outputs, step) == 1,
                "expected different steps below ", count, " as the outputs, got ", param.outputs);
    chain.outputs.push_back(step);
  }
  return chain;
}

}  // namespace

GRAFT_REGISTER_TRANSIENT_OPERATOR(ElemwiseChain);

ElemwiseChain::ElemwiseChain(const Param& param) : OperatorOf(param), chain_(parsed(param)) {}

SymbolVarArray ElemwiseChain::make(const SymbolVarArray& inputs, const Chain::Param& chain,
                                   const OperatorNodeConfig& config) {
  Param param{.outputs = {chain.outputs.begin(), chain.outputs.end()}};
  for (const auto& [function, operands] : chain.steps) {
    param.functions.push_back(cat(function.mode));
    param.alphas.push_back(function.alpha);
    param.betas.push_back(function.beta);
    param.operands.insert(param.operands.end(), operands.begin(), operands.end());
  }
  return insert(inputs, param, config).outputs();
}

std::string ElemwiseChain::title() const {
  constexpr size_t most_shown = 4;
  std::string text;
  for (size_t i = 0; i < std::min(chain_.steps.size(), most_shown); ++i) {
    text += (i > 0 ? "+" : "") + param().functions[i];
  }
  return chain_.steps.size() > most_shown ? text + "+..." : text;
}

std::vector<TensorType> ElemwiseChain::infer(const Inference& inputs) const {
  GRAFT_CHECK(!chain_.outputs.empty(), "expected at least one output, got none");
  GRAFT_CHECK(inputs.nr_inputs() <= Chain::max_inputs, "expected at most ", Chain::max_inputs,
              " inputs, got ", inputs.nr_inputs());
  std::vector<Facts> values;
  values.reserve(inputs.nr_inputs() + chain_.steps.size());
  for (size_t i = 0; i < inputs.nr_inputs(); ++i) values.push_back({inputs.type(i)});
  for (const auto& [function, operands] : chain_.steps) {
    std::array<const Facts*, 3> given{};
    for (size_t k = 0; k < operands.size(); ++k) {
      GRAFT_CHECK(operands[k] < values.size(), "expected operands below ", values.size(), ", got ",
                  operands);
      given[k] = &values[operands[k]];
    }
    const Elemwise step(function);
    const Operator& op = step;
    values.push_back({std::move(op.infer(Inference({given.data(), operands.size()}))[0])});
  }
  std::vector<TensorType> types;
  for (const size_t step : chain_.outputs) types.push_back(values[inputs.nr_inputs() + step].type);
  return types;
}

Implementation ElemwiseChain::bind(const Binder& binder) const {
  return binder.kernel<Chain>(chain_);
}

SymbolVarArray ElemwiseChain::decompose(const SymbolVarArray& inputs) const {
  SymbolVarArray values = inputs;
  for (const auto& [function, operands] : chain_.steps) {
    SymbolVarArray given;
    for (const size_t operand : operands) given.push_back(values[operand]);
    values.push_back(Elemwise::make(given, function));
  }
  SymbolVarArray outputs;
  for (const size_t step : chain_.outputs) outputs.push_back(values[inputs.size() + step]);
  return outputs;
}

}  // namespace graft::opr
