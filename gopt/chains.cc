// Fusing connected elementwise nodes. A chain runs where its last member did, so it may grow only
// while nothing outside it has read one of its results. That also rules out cycles.
#include <algorithm>
#include <unordered_map>

#include "graft/graph/pass.h"
#include "graft/graph/rewriter.h"
#include "graft/graph/schedule.h"
#include "graft/opr/elemwise_chain.h"
#include "graft/opr/formula.h"
#include "graft/opr/io.h"

namespace graft::gopt {
namespace {

using Chain = dnn::ElemwiseChain;

// Putting a member off keeps its inputs alive, and lets them go cold. So a long sum of gradients
// waits for no more than this many other kernels.
constexpr size_t most_kernels_passed = 3;

struct Group {
  // Each after those that it reads.
  std::vector<Formula> members;
  size_t nr_steps = 0;
  // The kernels outside of chains that come before its first member.
  size_t start = 0;
  bool is_open = true;
};

std::optional<Formula> formula_of(const OperatorNode& node) {
  if (node.op().traits().kind != Traits::Kind::Elementwise) return std::nullopt;
  Formula formula(node);
  const auto is_fast = [](const Formula::Term& term) {
    return term.operands.empty() || Chain::is_fast(term.function.mode);
  };
  const bool fits =
      node.op().write_formula(formula) && std::ranges::all_of(formula.terms(), is_fast);
  return fits ? std::optional(std::move(formula)) : std::nullopt;
}

class ChainFusion {
 public:
  explicit ChainFusion(Network& network)
      : network_(network), rewriter_(network), group_of_(network.graph->nodes().size()) {}

  void run() {
    // Shape arithmetic is done while planning, which a chain with data in it would prevent.
    std::vector<bool> may_join(group_of_.size());
    for (const Schedule::Node& entry : Schedule(network_).nodes) {
      may_join[entry.node->id()] = entry.runs && !entry.feeds_value;
    }
    for (const OperatorNode* node : rewriter_.nodes()) {
      place(*node, may_join[node->id()] ? formula_of(*node) : std::nullopt);
    }
    if (std::ranges::none_of(groups_,
                             [](const Group& group) { return group.members.size() > 1; })) {
      return;
    }
    const SymbolVarArray outputs = network_.output_vars();
    rewriter_.run([&](const OperatorNode& node) { return visit(node); });
    for (size_t i = 0; i < outputs.size(); ++i) network_.outputs[i].var = elements_of(outputs[i]);
  }

 private:
  bool runs(const OperatorNode& node) const {
    const auto is_read = [&](SymbolVar var) { return rewriter_.nr_readers(var) > 0; };
    return node.op().traits().dynamic_shapes || std::ranges::any_of(node.outputs(), is_read);
  }

  void place(const OperatorNode& node, std::optional<Formula> formula) {
    Group joined{.nr_steps = formula ? formula->terms().size() : 0, .start = nr_kernels_};
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const std::optional<size_t> index = group_of_[node.input(i).owner().id()];
      const Use use = node.op().use(i);
      if (!index || use == Use::Shape || (use == Use::Data && !runs(node))) continue;
      Group& group = groups_[*index];
      if (formula && group.is_open && nr_kernels_ - group.start <= most_kernels_passed &&
          joined.nr_steps + group.nr_steps <= Chain::max_steps) {
        std::ranges::move(std::exchange(group.members, {}), std::back_inserter(joined.members));
        joined.nr_steps += group.nr_steps;
        joined.start = std::min(joined.start, group.start);
      }
      group.is_open = false;
    }
    if (!formula) {
      const bool computes = !node.inputs().empty() && is_floating(node.output().dtype()) &&
                            node.op().traits().kind != Traits::Kind::Movement;
      if (computes) ++nr_kernels_;
      return;
    }
    joined.members.push_back(std::move(*formula));
    for (const Formula& member : joined.members) group_of_[member.node().id()] = groups_.size();
    groups_.push_back(std::move(joined));
  }

  SymbolVar elements_of(SymbolVar old_var) const {
    const auto found = fused_.find(old_var.node());
    return found != fused_.end() ? found->second : rewriter_.get(old_var);
  }

  // Members stay, for whoever needs only their shapes. Later readers turn to the chain.
  SymbolVarArray visit(const OperatorNode& node) {
    const std::optional<size_t> index = group_of_[node.id()];
    if (index && groups_[*index].members.size() > 1) {
      const std::vector<Formula>& members = groups_[*index].members;
      if (&members.back().node() != &node) return {};
      build(members);
      return {elements_of(node.output())};
    }
    const auto is_fused = [&](SymbolVar input) { return fused_.contains(input.node()); };
    if (std::ranges::none_of(node.inputs(), is_fused)) return {};
    SymbolVarArray inputs;
    for (const SymbolVar input : node.inputs()) inputs.push_back(elements_of(input));
    return insert_node(node.shared_op(), inputs).outputs();
  }

  void build(const std::vector<Formula>& members);

  Network& network_;
  Rewriter rewriter_;
  std::vector<Group> groups_;
  // By node id.
  std::vector<std::optional<size_t>> group_of_;
  size_t nr_kernels_ = 0;
  // The outputs of the chains, by old variable.
  std::unordered_map<const VarNode*, SymbolVar> fused_;
};

// Collects the steps of a chain. Until `make`, the results of steps count from `first_result`.
class ChainBuilder {
 public:
  static constexpr size_t first_result = Chain::max_inputs;

  size_t input(SymbolVar var) {
    const auto index = static_cast<size_t>(std::ranges::find(inputs_, var) - inputs_.begin());
    if (index == inputs_.size()) inputs_.push_back(var);
    return index;
  }

  // `values` stand for the inputs of the formula's node. Gives what stands for its output.
  size_t add(const Formula& formula, std::vector<size_t> values, ComputingGraph& graph) {
    for (const auto& [function, operands, constant] : formula.terms()) {
      Chain::Step step{function, operands};
      if (step.operands.empty()) {
        values.push_back(
            input(opr::ImmutableTensor::make(graph, HostTensorND::full({}, constant))));
        continue;
      }
      for (size_t& operand : step.operands) operand = values[operand];
      values.push_back(first_result + chain_.steps.size());
      chain_.steps.push_back(std::move(step));
    }
    return values.back();
  }

  void add_output(size_t value) { chain_.outputs.push_back(value - first_result); }

  SymbolVarArray make() {
    for (Chain::Step& step : chain_.steps) {
      for (size_t& operand : step.operands) {
        if (operand >= first_result) operand = operand - first_result + inputs_.size();
      }
    }
    return opr::ElemwiseChain::make(inputs_, chain_);
  }

 private:
  SymbolVarArray inputs_;
  Chain::Param chain_;
};

void ChainFusion::build(const std::vector<Formula>& members) {
  struct Result {
    size_t value;
    size_t nr_inner_readers = 0;
  };
  ChainBuilder builder;
  std::unordered_map<const VarNode*, Result> results;
  for (const Formula& member : members) {
    std::vector<size_t> values;
    for (const SymbolVar input : member.node().inputs()) {
      const auto inner = results.find(input.node());
      if (inner != results.end()) ++inner->second.nr_inner_readers;
      values.push_back(inner != results.end() ? inner->second.value
                                              : builder.input(elements_of(input)));
    }
    results[member.node().output().node()] = {builder.add(member, values, *network_.graph)};
  }
  // The last result comes first, since only that output may overwrite an input.
  SymbolVarArray outputs;
  for (size_t i = members.size(); i-- > 0;) {
    const SymbolVar var = members[i].node().output();
    const Result& result = results.at(var.node());
    if (rewriter_.nr_readers(var) == result.nr_inner_readers) continue;
    builder.add_output(result.value);
    outputs.push_back(var);
  }
  const SymbolVarArray made = builder.make();
  for (size_t i = 0; i < outputs.size(); ++i) {
    fused_[outputs[i].node()] = made[i];
    for (const std::string& name : outputs[i]->names()) made[i]->add_name(name);
  }
}

void fuse_chains(Network& network, const CompileOptions& /*options*/) {
  const auto is_elementwise = [](SymbolVar var) {
    return var.owner().op().traits().kind == Traits::Kind::Elementwise;
  };
  const auto continues_one = [&](const OperatorNode& node) {
    return is_elementwise(node.output()) && std::ranges::any_of(node.inputs(), is_elementwise);
  };
  if (std::ranges::any_of(network.graph->nodes(), continues_one)) ChainFusion(network).run();
}

}  // namespace

// Other passes do not see into a chain, so this one comes after them.
GRAFT_REGISTER_PASS({"fuse_chains", "Runs connected elementwise functions in one pass over memory.",
                     2, Pass::layout + 50, fuse_chains});

}  // namespace graft::gopt
