#include "graft/graph/pattern_matcher.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "graft/graph/node_table.h"
#include "graft/graph/pattern_names.h"
#include "graft/graph/pattern_node.h"
#include "graft/graph/rewriter.h"

namespace graft {
namespace {

using Kind = PatternNode::Kind;

struct LaterFirst {
  bool operator()(const OperatorNode* a, const OperatorNode* b) const { return a->id() > b->id(); }
};

// The inputs that a dominator's paths run through.
SymbolVarArray path_inputs(const OperatorNode& node) {
  SymbolVarArray inputs;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Source* source = node.input(i).owner().op().source();
    if (node.op().use(i) == Use::Data && (!source || source->kind == Source::Kind::Input)) {
      inputs.push_back(node.input(i));
    }
  }
  return inputs;
}

// A graph that is not being changed. Readers are counted only if a pattern asks.
class FixedView final : public GraphView {
 public:
  explicit FixedView(Network network) : network_(std::move(network)) {}

  size_t nr_readers(SymbolVar var) const override {
    if (!counts_) counts_.emplace(network_);
    return counts_->nr_readers(var);
  }

 private:
  mutable Network network_;
  mutable std::optional<Rewriter> counts_;
};

}  // namespace

bool has_operators_of(const Pattern& pattern, SymbolVar var) {
  const PatternNode& node = *pattern.node();
  const std::vector<Pattern>& parts = node.parts;
  if (!node.names_operator) return true;
  switch (node.kind) {
    case Kind::Operator:
      return node.test(var);
    case Kind::Output:
      return has_operators_of(parts[0], var.owner().output());
    case Kind::Either:
      return has_operators_of(parts[0], var) || has_operators_of(parts[1], var);
    case Kind::Dominates:
      return has_operators_of(parts[2], var);
    case Kind::Call:
      break;
    default:
      return has_operators_of(parts[0], var);
  }
  const SymbolVarArray& inputs = var.owner().inputs();
  if (inputs.size() + 1 != parts.size() || !has_operators_of(parts[0], var)) return false;
  const auto fits = [&](size_t part, size_t i) {
    return has_operators_of(parts[1 + part], inputs[i]);
  };
  for (size_t i = 2; i < inputs.size(); ++i) {
    if (!fits(i, i)) return false;
  }
  if (inputs.size() < 2) return inputs.empty() || fits(0, 0);
  return (fits(0, 0) && fits(1, 1)) ||
         (var.owner().op().traits().commutative && fits(0, 1) && fits(1, 0));
}

bool has_operators_of(const Pattern& pattern, const ComputingGraph& graph) {
  const PatternNode& node = *pattern.node();
  const auto is_there = [&](const Pattern& part) { return has_operators_of(part, graph); };
  switch (node.kind) {
    case Kind::Operator:
      return node.required_name.empty() || graph.table().may_hold(node.required_name);
    case Kind::Either:
      return std::ranges::any_of(node.parts, is_there);
    case Kind::Dominates:
      return is_there(node.parts[2]);
    default:
      return std::ranges::all_of(node.parts, is_there);
  }
}

Matcher::Matcher(const Pattern& pattern, std::shared_ptr<const GraphView> view) {
  match_.pattern_ = pattern;
  match_.view_ = std::move(view);
}

bool Matcher::search(SymbolVar var, const Accept& accept) {
  match_.root_ = var;
  match_.bindings_.clear();
  match_.regions_.clear();
  accept_ = &accept;
  return bind(*match_.pattern_->node(), var, nullptr);
}

bool Matcher::solve(const Goal* goal) {
  if (goal == nullptr) return (*accept_)(match_);
  if (bind(*goal->pattern, goal->var, goal->next)) return true;
  if (!goal->is_operand || !goal->pattern->names_operator) return false;
  const SymbolVar earlier = match_.view_->earlier_form(goal->var);
  if (!earlier) return false;
  const SymbolVar outer = std::exchange(superseded_, earlier);
  const bool found = bind(*goal->pattern, earlier, goal->next);
  superseded_ = outer;
  return found;
}

bool Matcher::bind(const PatternNode& pattern, SymbolVar var, const Goal* next) {
  const auto bound = std::ranges::find(match_.bindings_, &pattern, &Match::Binding::pattern);
  if (bound != match_.bindings_.end()) return bound->var == var && solve(next);
  match_.bindings_.push_back({&pattern, var});
  if (expand(pattern, var, next)) return true;
  match_.bindings_.pop_back();
  return false;
}

bool Matcher::expand(const PatternNode& pattern, SymbolVar var, const Goal* next) {
  switch (pattern.kind) {
    case Kind::Leaf:
      return var != superseded_ && (!pattern.test || pattern.test(var)) && solve(next);
    case Kind::Operator:
      return pattern.test(var) && solve(next);
    case Kind::Call:
      return expand_call(pattern, var, next);
    case Kind::Output:
      return var->index() == pattern.index &&
             bind(*pattern.parts[0].node(), var.owner().output(), next);
    case Kind::Filter:
      // The predicate may count on what the pattern says, so that comes first.
      return fits_alone(pattern.parts[0], var) && pattern.test(var) &&
             bind(*pattern.parts[0].node(), var, next);
    case Kind::Either:
      return std::ranges::any_of(
          pattern.parts, [&](const Pattern& part) { return bind(*part.node(), var, next); });
    case Kind::Dominates:
      return expand_dominator(pattern, var, next);
  }
  return false;
}

bool Matcher::expand_call(const PatternNode& pattern, SymbolVar var, const Goal* next) {
  const OperatorNode& node = var.owner();
  const size_t count = node.inputs().size();
  if (count + 1 != pattern.parts.size() || var->index() != 0) return false;
  if (!fits_alone(pattern.parts[0], var)) return false;
  if (count == 0) return solve(next);
  std::vector<Goal> goals(count);
  for (size_t i = 0; i < count; ++i) {
    goals[i] = {pattern.parts[i + 1].node(), node.input(i), i + 1 < count ? &goals[i + 1] : next,
                true};
  }
  if (solve(goals.data())) return true;
  if (count < 2 || goals[0].var == goals[1].var || !node.op().traits().commutative) return false;
  std::swap(goals[0].var, goals[1].var);
  return solve(goals.data());
}

bool Matcher::expand_dominator(const PatternNode& pattern, SymbolVar var, const Goal* next) {
  if (!fits_alone(pattern.parts[2], var)) return false;
  const SymbolVar parent = find_parent(pattern, var);
  if (!parent) return false;
  const Goal parent_goal{pattern.parts[0].node(), parent, next};
  match_.regions_.push_back({parent, var});
  if (bind(*pattern.parts[2].node(), var, &parent_goal)) return true;
  match_.regions_.pop_back();
  return false;
}

bool Matcher::fits_alone(const Pattern& pattern, SymbolVar var) const {
  const PatternNode& node = *pattern.node();
  if (node.parts.empty()) return !node.test || node.test(var);
  if (node.kind == Kind::Filter) return fits_alone(node.parts[0], var) && node.test(var);
  if (node.kind == Kind::Either) {
    return fits_alone(node.parts[0], var) || fits_alone(node.parts[1], var);
  }
  return Matcher(pattern, match_.view_).search(var, [](const Match&) { return true; });
}

// Walks back from the child, latest node first, so that all of a node's readers have been seen when
// its turn comes. Where the paths meet in one node, the rest of the walk is the same for any child,
// and remembering it keeps a sweep over a long chain linear.
SymbolVar Matcher::find_parent(const PatternNode& pattern, SymbolVar child) {
  std::map<const OperatorNode*, SymbolVarArray, LaterFirst> reads;
  const auto enter = [&](const OperatorNode& node) {
    for (const SymbolVar input : path_inputs(node)) reads[&input.owner()].push_back(input);
  };
  std::vector<const OperatorNode*> meetings;
  SymbolVar parent;
  for (enter(child.owner()); !reads.empty();) {
    const auto entry = reads.extract(reads.begin());
    const OperatorNode& node = *entry.key();
    const SymbolVar var = entry.mapped().front();
    size_t nr_readers = 0;
    for (const SymbolVar output : node.outputs()) nr_readers += match_.view_->nr_readers(output);
    if (nr_readers > entry.mapped().size()) break;
    if (reads.empty()) {
      const auto known = parents_.find({&pattern, &node});
      if (known != parents_.end() || fits_alone(pattern.parts[0], var)) {
        parent = known != parents_.end() ? known->second : var;
        break;
      }
      meetings.push_back(&node);
    }
    if (path_inputs(node).empty() || !fits_alone(pattern.parts[1], var)) break;
    enter(node);
  }
  for (const OperatorNode* node : meetings) parents_[{&pattern, node}] = parent;
  return parent;
}

SymbolVar Match::operator[](const Pattern& part) const {
  const auto bound = std::ranges::find(bindings_, part.node(), &Binding::pattern);
  return bound != bindings_.end() ? bound->var : SymbolVar();
}

std::vector<const OperatorNode*> Match::nodes() const {
  std::set<const OperatorNode*, LaterFirst> found;
  for (const auto& [pattern, var] : bindings_) {
    const bool is_inner = pattern->kind == Kind::Operator || pattern->kind == Kind::Call;
    if (is_inner && !var.owner().inputs().empty()) found.insert(&var.owner());
  }
  for (const auto& [parent, child] : regions_) {
    std::set<const OperatorNode*, LaterFirst> region = {&child.owner()};
    // Inputs sort after their readers, so the loop reaches what it inserts.
    for (const OperatorNode* node : region) {
      for (const SymbolVar input : path_inputs(*node)) {
        if (&input.owner() != &parent.owner()) region.insert(&input.owner());
      }
    }
    found.merge(region);
  }
  return {found.rbegin(), found.rend()};
}

SymbolVarArray Match::arguments() const {
  std::unordered_set<const VarNode*> seen;
  SymbolVarArray arguments;
  for (const OperatorNode* node : nodes()) {
    for (const SymbolVar input : node->inputs()) {
      if (seen.insert(input.node()).second) arguments.push_back(input);
    }
    for (const SymbolVar output : node->outputs()) seen.insert(view_->present_form(output).node());
  }
  return arguments;
}

SymbolVar Match::rebuild(const SymbolVarArray& replacements) const {
  const SymbolVarArray originals = arguments();
  GRAFT_CHECK(!originals.empty(), "expected a match with at least one operator, got none");
  GRAFT_CHECK(replacements.size() == originals.size(), "expected ", originals.size(),
              " arguments for the match, got ", replacements.size());
  std::unordered_map<const VarNode*, SymbolVar> copies;
  for (size_t i = 0; i < originals.size(); ++i) copies[originals[i].node()] = replacements[i];
  ComputingGraph& graph = replacements[0].graph();
  for (const OperatorNode* node : nodes()) {
    SymbolVarArray inputs;
    for (const SymbolVar input : node->inputs()) inputs.push_back(copies[input.node()]);
    const ComputingGraph::Origin origin(graph, node->name());
    const OperatorNode& copy = graph.insert(node->shared_op(), inputs);
    for (const SymbolVar output : node->outputs()) {
      copies[view_->present_form(output).node()] = copy.output(output->index());
    }
  }
  return copies[view_->present_form(root_).node()];
}

SymbolVar Match::needed_elsewhere() const {
  const std::vector<const OperatorNode*> inner = nodes();
  std::unordered_map<const VarNode*, size_t> reads;
  for (const OperatorNode* node : inner) {
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      if (node->op().use(i) != Use::Shape) ++reads[node->input(i).node()];
    }
  }
  for (const OperatorNode* node : inner) {
    for (const SymbolVar output : node->outputs()) {
      const SymbolVar var = view_->present_form(output);
      if (output != root_ && view_->nr_readers(var) > reads[var.node()]) return var;
    }
  }
  return {};
}

std::optional<Match> match(const Pattern& pattern, SymbolVar var) {
  check_names(pattern, var.graph());
  const Network network{.graph = {std::shared_ptr<void>(), &var.graph()}, .outputs = {{"", var}}};
  std::optional<Match> found;
  Matcher(pattern, std::make_shared<FixedView>(network)).search(var, [&](const Match& match) {
    found = match;
    return true;
  });
  return found;
}

std::vector<Match> find_matches(const Pattern& pattern, const Network& network) {
  check_names(pattern, *network.graph);
  std::vector<Match> found;
  const Matcher::Accept collect = [&](const Match& match) {
    found.push_back(match);
    return true;
  };
  Matcher matcher(pattern, std::make_shared<FixedView>(network));
  for (const OperatorNode* node : network.nodes()) {
    for (const Attribute& attribute : node->op().attributes()) {
      const auto* subgraph = std::get_if<Subgraph>(&attribute.value);
      if (subgraph == nullptr || !*subgraph) continue;
      std::ranges::move(find_matches(pattern, subgraph->network()), std::back_inserter(found));
    }
    for (const SymbolVar var : node->outputs()) matcher.search(var, collect);
  }
  return found;
}

}  // namespace graft
