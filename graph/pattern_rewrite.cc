#include "graft/graph/pattern_rewrite.h"

#include <algorithm>
#include <unordered_map>

#include "graft/graph/error_context.h"
#include "graft/graph/node_table.h"
#include "graft/graph/pass.h"
#include "graft/graph/pattern_matcher.h"
#include "graft/graph/pattern_names.h"
#include "graft/graph/rewriter.h"

namespace graft {
namespace {

// The graph that a sweep is building. A variable's readers are the new nodes that are needed, and
// the old nodes that have yet to be visited.
class GrowingView final : public GraphView {
 public:
  size_t nr_readers(SymbolVar var) const override {
    return var->id() < nr_readers_.size() ? nr_readers_[var->id()] : 0;
  }

  SymbolVar earlier_form(SymbolVar var) const override {
    const auto found = earlier_.find(var.node());
    return found != earlier_.end() && found->second.second == rule_ ? found->second.first
                                                                    : SymbolVar();
  }

  SymbolVar present_form(SymbolVar var) const override {
    const auto found = present_.find(var.node());
    return found != present_.end() ? found->second : var;
  }

  void set_rule(const Rule& rule) { rule_ = &rule; }

  void note_replacement(SymbolVar before, SymbolVar after) {
    earlier_[after.node()] = {before, rule_};
    present_[before.node()] = after;
  }

  // A node that gains its first reader, or loses its last, passes that on to its inputs.
  void add_readers(SymbolVar var, ptrdiff_t count) {
    nr_readers_.resize(var.graph().nr_vars());
    for (pending_.emplace_back(var, count); !pending_.empty();) {
      const auto [next, change] = pending_.back();
      pending_.pop_back();
      const OperatorNode& node = next.owner();
      const bool was_needed = is_needed(node);
      nr_readers_[next->id()] += change;
      if (is_needed(node) == was_needed) continue;
      for (size_t i = 0; i < node.inputs().size(); ++i) {
        if (node.op().use(i) == Use::Shape) continue;
        pending_.emplace_back(node.input(i), was_needed ? -1 : 1);
      }
    }
  }

 private:
  bool is_needed(const OperatorNode& node) const {
    return std::ranges::any_of(node.outputs(), [&](SymbolVar var) { return nr_readers(var) > 0; });
  }

  std::vector<size_t> nr_readers_;
  std::vector<std::pair<SymbolVar, ptrdiff_t>> pending_;
  std::unordered_map<const VarNode*, std::pair<SymbolVar, const Rule*>> earlier_;
  std::unordered_map<const VarNode*, SymbolVar> present_;
  const Rule* rule_ = nullptr;
};

struct Declined {
  const Rule* rule;
  const OperatorNode* node;
  std::string reason;

  bool operator==(const Declined& other) const = default;
};

class Sweep {
 public:
  Sweep(Network& network, const std::vector<Rule>& rules) : rules_(rules), rewriter_(network) {
    for (const Rule& rule : rules) matchers_.emplace_back(rule.pattern, view_);
  }

  // The last rule that replaced something, or null.
  const Rule* run() {
    try {
      rewriter_.run([&](const OperatorNode& node) { return visit(node); });
    } catch (...) {
      if (at_work_ != nullptr) rethrow_at(cat("rewrite ", quote(at_work_->name)));
      throw;
    }
    return last_applied_;
  }

  size_t nr_nodes() const { return rewriter_.nodes().size(); }
  const std::vector<Declined>& declined() const { return declined_; }

 private:
  SymbolVarArray visit(const OperatorNode& node) {
    at_work_ = nullptr;
    SymbolVarArray results = rewriter_.copy(node).outputs();
    const Source* source = node.op().source();
    const bool is_input = source != nullptr && source->kind == Source::Kind::Input;
    // The copy takes over the old node's reads, and then the replacements take over its readers.
    const auto readers = [&](size_t i) {
      return static_cast<ptrdiff_t>(rewriter_.nr_readers(node.output(i)));
    };
    bool runs = false;
    for (size_t i = 0; i < results.size(); ++i) {
      view_->add_readers(results[i], readers(i));
      runs = runs || readers(i) > 0;
    }
    for (size_t i = 0; runs && i < node.inputs().size(); ++i) {
      if (node.op().use(i) != Use::Shape) view_->add_readers(rewriter_.get(node.input(i)), -1);
    }
    for (size_t i = 0; !is_input && i < results.size(); ++i) {
      const SymbolVar replacement = replace(node, results[i]);
      if (!replacement) continue;
      view_->add_readers(replacement, readers(i));
      view_->add_readers(std::exchange(results[i], replacement), -readers(i));
    }
    return results;
  }

  SymbolVar replace(const OperatorNode& old_node, SymbolVar var) {
    first_declined_ = declined_.size();
    const Rule* outer = at_work_;
    SymbolVar result;
    const auto offer = [&](const Match& match) {
      Rewrite found(match, old_node);
      result = attempt(*at_work_, found);
      return result && result != var;
    };
    const Matcher::Accept accept = std::cref(offer);
    for (size_t i = 0; i < rules_.size(); ++i) {
      at_work_ = &rules_[i];
      view_->set_rule(rules_[i]);
      if (!matchers_[i].search(var, accept)) continue;
      GRAFT_CHECK(&result.graph() == &var.graph(), "the replacement of ", old_node,
                  " belongs to another graph");
      // A variable that has readers already, such as an operand, is more than this one's new form.
      if (view_->nr_readers(result) == 0) view_->note_replacement(var, result);
      declined_.resize(first_declined_);
      last_applied_ = at_work_;
      return result;
    }
    at_work_ = outer;
    return {};
  }

  SymbolVar attempt(const Rule& rule, Rewrite& found) {
    if (rule.is_fusion && view_->nr_readers(found.root()) == 0) return {};
    const SymbolVar shared = rule.is_fusion ? found.needed_elsewhere() : SymbolVar();
    const SymbolVar result =
        shared ? found.decline("the result of ", shared.owner(), " is needed elsewhere")
               : rule.replace(found);
    if (result || found.reason().empty()) return result;
    Declined entry{&rule, &found.old_node(), found.reason()};
    if (std::ranges::count(std::span(declined_).subspan(first_declined_), entry) == 0) {
      declined_.push_back(std::move(entry));
    }
    return {};
  }

  const std::vector<Rule>& rules_;
  Rewriter rewriter_;
  std::shared_ptr<GrowingView> view_ = std::make_shared<GrowingView>();
  std::vector<Matcher> matchers_;
  std::vector<Declined> declined_;
  size_t first_declined_ = 0;
  const Rule* at_work_ = nullptr;
  const Rule* last_applied_ = nullptr;
};

// Most passes find nothing in most graphs, which is far cheaper to learn than by a sweep.
bool may_match(const Network& network, const std::vector<Rule>& rules) {
  std::vector<const Pattern*> patterns;
  for (const Rule& rule : rules) {
    if (has_operators_of(rule.pattern, *network.graph)) patterns.push_back(&rule.pattern);
  }
  const std::span nodes = network.graph->table().nodes();
  for (size_t id = 0; id < nodes.size() && !patterns.empty(); ++id) {
    look_ahead(nodes, id);
    for (const SymbolVar var : nodes[id]->outputs()) {
      const auto may_fit = [&](const Pattern* pattern) { return has_operators_of(*pattern, var); };
      if (std::ranges::any_of(patterns, may_fit)) return true;
    }
  }
  return false;
}

bool sweep_until_done(Network& network, const std::vector<Rule>& rules,
                      const RewriteOptions& options) {
  if (!may_match(network, rules)) return false;
  size_t max_nodes = 0;
  for (int count = 1;; ++count) {
    Sweep sweep(network, rules);
    // A rule that doubles the graph would fill the memory long before the sweeps ran out.
    if (count == 1) max_nodes = 32 * sweep.nr_nodes() + 10'000;
    const Rule* applied = sweep.run();
    if (applied != nullptr && options.until_stable) {
      GRAFT_CHECK(count < options.max_sweeps && sweep.nr_nodes() <= max_nodes, "the rewrite ",
                  quote(applied->name), " does not settle: it still changes the graph in sweep ",
                  count);
      continue;
    }
    for (const auto& [rule, node, reason] : sweep.declined()) {
      if (options.on_declined) options.on_declined(rule->name, *node, reason);
    }
    return count > 1 || applied != nullptr;
  }
}

}  // namespace

bool rewrite(Network& network, const std::vector<Rule>& rules, const RewriteOptions& options) {
  for (const Rule& rule : rules) {
    GRAFT_CHECK(rule.replace != nullptr, "the rewrite ", quote(rule.name), " has no function");
    check_names(rule.pattern, *network.graph);
  }
  Network result = network;
  const auto rewrite_body = [&](Network& body, const OperatorNode& /*holder*/) {
    rewrite(body, rules, options);
  };
  bool changed = options.enter_subgraphs && change_subgraphs(result, rewrite_body);
  changed = sweep_until_done(result, rules, options) || changed;
  network = std::move(result);
  return changed;
}

bool rewrite(Network& network, const Rule& rule, const RewriteOptions& options) {
  return rewrite(network, std::vector<Rule>{rule}, options);
}

Rewrite::Rewrite(const Match& match, const OperatorNode& old_node)
    : Match(match), old_node_(&old_node) {}

RewriteOptions RewriteOptions::in_pass(const CompileOptions& options) {
  return {.enter_subgraphs = false, .on_declined = options.on_declined};
}

}  // namespace graft
