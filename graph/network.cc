#include "graft/graph/network.h"

#include <algorithm>
#include <queue>

#include "graft/graph/operator.h"
#include "graft/graph/rewriter.h"
#include "graft/graph/suggestion.h"

namespace graft {
namespace {

using Nodes = std::vector<const OperatorNode*>;

bool comes_before(const OperatorNode* a, const OperatorNode* b) {
  return std::pair(a->sequence(), a->id()) < std::pair(b->sequence(), b->id());
}

// The nodes that `vars` need, by id.
Nodes ancestors_of(const SymbolVarArray& vars) {
  std::vector<const OperatorNode*> by_id;
  for (const SymbolVar var : vars) {
    GRAFT_CHECK(&var.graph() == &vars.front().graph(), "the variables ", quote(var.name()), " and ",
                quote(vars.front().name()), " belong to different graphs");
    by_id.resize(std::max(by_id.size(), var.owner().id() + 1));
    by_id[var.owner().id()] = &var.owner();
  }
  for (size_t id = by_id.size(); id-- > 0;) {
    if (by_id[id] == nullptr) continue;
    for (const SymbolVar input : by_id[id]->inputs()) {
      const OperatorNode* owner = input.node()->owner_opr();
      by_id[owner->id()] = owner;
    }
  }
  std::erase(by_id, nullptr);
  return by_id;
}

// Always takes the first node whose inputs are there. `nodes` are sorted by `comes_before`, so only
// the few that come before one of their inputs have to wait.
Nodes after_their_inputs(const Nodes& nodes, size_t nr_ids) {
  Nodes order;
  order.reserve(nodes.size());
  std::vector<bool> is_done(nr_ids);
  // By the id of the input that they wait for, with the number of inputs before that one.
  using Waiter = std::pair<const OperatorNode*, size_t>;
  std::unordered_map<size_t, std::vector<Waiter>> waiting;
  const auto later = [](const Waiter& a, const Waiter& b) {
    return comes_before(b.first, a.first);
  };
  std::priority_queue<Waiter, std::vector<Waiter>, decltype(later)> woken(later);
  for (const OperatorNode* next : nodes) {
    if (is_done[next->id()]) continue;
    for (woken.emplace(next, 0); !woken.empty();) {
      auto [node, checked] = woken.top();
      woken.pop();
      const SymbolVarArray& inputs = node->inputs();
      for (; checked < inputs.size(); ++checked) {
        const OperatorNode* input = inputs[checked].node()->owner_opr();
        if (is_done[input->id()]) continue;
        if (!input->inputs().empty()) break;
        // A constant that a later node made first is no reason to wait.
        order.push_back(input);
        is_done[input->id()] = true;
      }
      if (checked < inputs.size()) {
        waiting[inputs[checked].owner().id()].emplace_back(node, checked);
        continue;
      }
      order.push_back(node);
      is_done[node->id()] = true;
      if (waiting.empty()) continue;
      if (const auto entry = waiting.extract(node->id())) {
        for (const Waiter& waiter : entry.mapped()) woken.push(waiter);
      }
    }
  }
  return order;
}

}  // namespace

std::vector<const OperatorNode*> topological_order(const SymbolVarArray& vars) {
  Nodes nodes = ancestors_of(vars);
  // A node's inputs have smaller ids. After a clone, the order is that of the ids already.
  if (std::ranges::is_sorted(nodes, comes_before)) return nodes;
  const size_t nr_ids = nodes.back()->id() + 1;
  std::ranges::stable_sort(nodes, {}, &OperatorNode::sequence);
  return after_their_inputs(nodes, nr_ids);
}

Network Network::of(const SymbolVarArray& outputs) {
  GRAFT_CHECK(!outputs.empty(), "expected at least one output, got none");
  Network network;
  network.graph = {std::shared_ptr<void>(), &outputs.front().graph()};
  for (const SymbolVar output : outputs) network.outputs.push_back({output.name(), output});
  for (const OperatorNode* node : topological_order(outputs)) {
    const Source* source = node->op().source();
    if (source && source->kind == Source::Kind::Input) network.inputs.push_back(node->output());
  }
  return network;
}

SymbolVarArray Network::output_vars() const {
  SymbolVarArray vars;
  for (const NamedVar& output : outputs) vars.push_back(output.var);
  return vars;
}

std::vector<const OperatorNode*> Network::nodes() const {
  SymbolVarArray vars = output_vars();
  vars.insert(vars.end(), inputs.begin(), inputs.end());
  return topological_order(vars);
}

SymbolVar Network::find(std::string_view name) const {
  std::vector<std::string> known;
  for (const NamedVar& output : outputs) {
    if (output.name == name) return output.var;
    known.push_back(output.name);
  }
  // Nodes that no output needs come last, since a rewrite leaves namesakes behind.
  std::vector<const OperatorNode*> candidates = nodes();
  for (const OperatorNode& node : graph->nodes()) candidates.push_back(&node);
  for (const OperatorNode* node : candidates) {
    for (const SymbolVar var : node->outputs()) {
      if (std::ranges::find(var->names(), name) != var->names().end()) return var;
      known.insert(known.end(), var->names().begin(), var->names().end());
    }
  }
  std::ranges::sort(known);
  known.erase(std::unique(known.begin(), known.end()), known.end());
  fail("there is no tensor named ", quote(name), suggestion(name, known));
}

void Network::check_interface() const {
  GRAFT_CHECK(!outputs.empty(), "expected at least one output, got none");
  std::unordered_map<const OperatorNode*, int> listed;
  for (const SymbolVar input : inputs) ++listed[&input.owner()];
  for (const OperatorNode* node : nodes()) {
    const Source* source = node->op().source();
    const bool is_input = source != nullptr && source->kind == Source::Kind::Input;
    const int count = listed.contains(node) ? listed[node] : 0;
    GRAFT_CHECK(count == (is_input ? 1 : 0), "expected ", *node, is_input ? " once" : " nowhere",
                " among the network's inputs, got it ", count, count == 1 ? " time" : " times");
  }
}

Network Network::clone() const {
  Network copy = *this;
  Rewriter(copy, ComputingGraph::make()).run();
  return copy;
}

}  // namespace graft
