// Giving branches and loops what is known outside them.
#include "graft/opr/control_flow.h"

#include <algorithm>

#include "graft/gopt/constants.h"
#include "graft/graph/node_queries.h"
#include "graft/graph/pass.h"
#include "graft/graph/rewriter.h"
#include "graft/opr/io.h"

namespace graft::gopt {
namespace {

void simplify_control_flow(Network& network, const CompileOptions& options);

bool has_constant_value(SymbolVar var) { return var.constant() != nullptr; }

SymbolVarArray without_constants(SymbolVarArray vars) {
  std::erase_if(vars, has_constant_value);
  return vars;
}

// `subgraph` with those of its last inputs built in for which `captured` has a constant, and with
// only the outputs that `is_kept` marks, if that is given.
Subgraph specialized(const Subgraph& subgraph, const SymbolVarArray& captured,
                     const CompileOptions& options, const std::vector<bool>& is_kept = {}) {
  Network body = subgraph.network().clone();
  for (size_t i = is_kept.size(); i-- > 0;) {
    if (!is_kept[i]) body.outputs.erase(body.outputs.begin() + static_cast<ptrdiff_t>(i));
  }
  std::unordered_map<const OperatorNode*, SymbolVar> constants;
  for (size_t i = 0; i < captured.size(); ++i) {
    const SymbolVar input = body.inputs[body.inputs.size() - captured.size() + i];
    if (has_constant_value(captured[i])) constants[&input.owner()] = captured[i];
  }
  Rewriter(body).run([&](const OperatorNode& node) -> SymbolVarArray {
    const auto found = constants.find(&node);
    if (found == constants.end()) return {};
    return body.graph->insert(found->second.owner().shared_op(), {}).outputs();
  });
  body.inputs = without_constants(body.inputs);
  fold_constants(body, options);
  simplify_control_flow(body, options);
  return Subgraph(body);
}

class Simplifier {
 public:
  Simplifier(Network& network, const CompileOptions& options)
      : rewriter_(network), options_(options) {
    // Unlike `nr_readers`, this counts the nodes that need only a shape.
    is_mentioned_.resize(network.graph->nr_vars());
    for (const SymbolVar output : network.output_vars()) is_mentioned_[output->id()] = true;
    for (const OperatorNode* node : rewriter_.nodes()) {
      for (const SymbolVar input : node->inputs()) is_mentioned_[input->id()] = true;
    }
  }

  // True if a branch was taken, which may make more things constant.
  bool run() {
    rewriter_.run([&](const OperatorNode& node) -> SymbolVarArray {
      try {
        if (const auto* op = node.try_cast_final<opr::If>()) return simplify(node, op->param());
        if (const auto* op = node.try_cast_final<opr::Loop>()) return simplify(node, op->param());
      } catch (const AbortedError&) {
        throw;
      } catch (const Error&) {
        // A body need not suit its inputs unless it runs, and then the run reports it.
        return {};
      }
      return {};
    });
    return has_inlined_;
  }

 private:
  SymbolVarArray simplify(const OperatorNode& node, const opr::IfParam& param) {
    const SymbolVarArray inputs = rewriter_.get(node.inputs());
    const SymbolVarArray captured(inputs.begin() + 1, inputs.end());
    if (const HostTensorND* condition = inputs[0].constant()) {
      const Subgraph& taken = *condition->ptr<bool>() ? param.then_branch : param.else_branch;
      // With the condition as one more input, even a branch that captures nothing can be applied.
      Network body = taken.network().clone();
      body.inputs.insert(body.inputs.begin(),
                         opr::Host2DeviceCopy::make(*body.graph, inputs[0].type()));
      SymbolVarArray outputs = Subgraph(body).apply(inputs);
      has_inlined_ = true;
      return outputs;
    }
    std::vector<bool> is_kept;
    for (const SymbolVar output : node.outputs()) is_kept.push_back(is_mentioned_[output->id()]);
    if (std::ranges::none_of(captured, has_constant_value) &&
        std::ranges::count(is_kept, false) == 0) {
      return {};
    }
    const SymbolVarArray kept =
        opr::If::make(inputs[0], without_constants(captured),
                      {specialized(param.then_branch, captured, options_, is_kept),
                       specialized(param.else_branch, captured, options_, is_kept)});
    SymbolVarArray outputs = node.outputs();
    for (size_t i = 0, next = 0; i < outputs.size(); ++i) {
      if (is_kept[i]) outputs[i] = kept[next++];
    }
    return outputs;
  }

  SymbolVarArray simplify(const OperatorNode& node, const opr::LoopParam& param) {
    const SymbolVarArray inputs = rewriter_.get(node.inputs());
    const auto first_captured = inputs.begin() + 2 + param.nr_carried;
    const SymbolVarArray captured(first_captured, inputs.end());
    if (std::ranges::none_of(captured, has_constant_value)) return {};
    SymbolVarArray rest(inputs.begin() + 2, first_captured);
    std::ranges::remove_copy_if(captured, std::back_inserter(rest), has_constant_value);
    return opr::Loop::make(inputs[0], inputs[1], rest,
                           {specialized(param.body, captured, options_), param.nr_carried});
  }

  Rewriter rewriter_;
  const CompileOptions& options_;
  std::vector<bool> is_mentioned_;
  bool has_inlined_ = false;
};

void simplify_control_flow(Network& network, const CompileOptions& options) {
  if (!may_hold<opr::If, opr::Loop>(network)) return;
  while (Simplifier(network, options).run()) fold_constants(network, options);
}

}  // namespace

GRAFT_REGISTER_PASS(
    {"simplify_control_flow",
     "Takes branches whose condition is constant, and builds constants into bodies.", 1,
     Pass::folding + 30, simplify_control_flow});

}  // namespace graft::gopt
