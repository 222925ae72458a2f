#include "graft/opr/composite.h"

#include <algorithm>

#include "graft/graph/pass.h"
#include "graft/graph/pattern_names.h"
#include "graft/graph/pattern_rewrite.h"
#include "graft/graph/registry.h"
#include "graft/opr/io.h"

namespace graft {
namespace opr {

GRAFT_REGISTER_OPERATOR(Composite);

Composite::Composite(Param param) : OperatorOf(std::move(param)) {
  if (!this->param().body) return;
  for (const OperatorNode& node : this->param().body.network().graph->nodes()) {
    GRAFT_CHECK(node.op().traits().is_pure(), "Composite: expected a body without state, got ",
                node);
  }
}

SymbolVarArray Composite::make(const SymbolVarArray& inputs, const Param& param,
                               const OperatorNodeConfig& config) {
  return insert(inputs, param, config).outputs();
}

std::string Composite::title() const {
  return param().name.empty() ? std::string(signature.name) : printable(param().name);
}

std::vector<TensorType> Composite::infer(const Inference& inputs) const {
  return param().body.infer(inputs);
}

SymbolVarArray Composite::decompose(const SymbolVarArray& inputs) const {
  return param().body.apply(inputs);
}

}  // namespace opr

namespace {

SymbolVar wrapped(const Match& match, const std::string& name) {
  const SymbolVarArray arguments = match.arguments();
  const auto is_pure = [](const OperatorNode* node) { return node->op().traits().is_pure(); };
  if (arguments.empty() || !std::ranges::all_of(match.nodes(), is_pure)) return {};
  Network body{ComputingGraph::make()};
  for (const SymbolVar argument : arguments) {
    body.inputs.push_back(opr::Host2DeviceCopy::make(*body.graph, argument.type()));
  }
  const SymbolVar result = match.rebuild(body.inputs);
  if (!result) return {};
  body.outputs = {{"result", result}};
  return opr::Composite::make(arguments, {name, Subgraph(body)})[0];
}

}  // namespace

bool partition(Network& network, const Pattern& pattern, const std::string& name,
               const std::function<bool(const Match&)>& check) {
  declare_title(*find_operator(opr::Composite::signature.name), printable(name));
  check_names(pattern, *network.graph);
  const bool changed = change_subgraphs(network, [&](Network& body, const OperatorNode& holder) {
    if (!holder.same_type<opr::Composite>()) partition(body, pattern, name, check);
  });
  const Rule rule{name, pattern, [&](const Rewrite& found) {
                    return !check || check(found) ? wrapped(found, name) : SymbolVar();
                  }};
  return rewrite(network, rule, {.until_stable = false, .enter_subgraphs = false}) || changed;
}

}  // namespace graft
