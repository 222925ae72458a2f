// The search for the ways in which a pattern fits a variable.
#pragma once

#include <map>

#include "graft/graph/pattern.h"

namespace graft {

/// What a match depends on besides the nodes behind its root.
class GraphView {
 public:
  virtual ~GraphView() = default;

  /// How often the variable's elements are needed.
  virtual size_t nr_readers(SymbolVar var) const = 0;
  /// What the rule at work has just replaced by `var`, or null. A longer match may still use it.
  virtual SymbolVar earlier_form(SymbolVar /*var*/) const { return {}; }
  /// The variable that the graph's nodes read in place of `var`.
  virtual SymbolVar present_form(SymbolVar var) const { return var; }
};

/// False only if `pattern` cannot fit `var`, judged by the operators alone. Asks no predicate.
bool has_operators_of(const Pattern& pattern, SymbolVar var);
/// False only if that holds for every variable of the graph. Looks at no node.
bool has_operators_of(const Pattern& pattern, const ComputingGraph& graph);

/// Backtracks over alternatives and over the order of commutative operands.
class Matcher {
 public:
  using Accept = std::function<bool(const Match&)>;

  Matcher(const Pattern& pattern, std::shared_ptr<const GraphView> view);

  /// Offers each way in which the pattern fits `var`, until one is accepted.
  bool search(SymbolVar var, const Accept& accept);

 private:
  // What is left to prove, as a list that lives on the call stack.
  struct Goal {
    const PatternNode* pattern;
    SymbolVar var;
    const Goal* next;
    bool is_operand = false;
  };

  bool solve(const Goal* goal);
  bool bind(const PatternNode& pattern, SymbolVar var, const Goal* next);
  bool expand(const PatternNode& pattern, SymbolVar var, const Goal* next);
  bool expand_call(const PatternNode& pattern, SymbolVar var, const Goal* next);
  bool expand_dominator(const PatternNode& pattern, SymbolVar var, const Goal* next);
  bool fits_alone(const Pattern& pattern, SymbolVar var) const;
  SymbolVar find_parent(const PatternNode& pattern, SymbolVar child);

  Match match_;
  const Accept* accept_ = nullptr;
  // The earlier form being tried. To bind it whole would undo its replacement.
  SymbolVar superseded_;
  // For each node that all paths from some child pass: the parent behind it, or null.
  std::map<std::pair<const PatternNode*, const OperatorNode*>, SymbolVar> parents_;
};

}  // namespace graft
