// Replacing what a pattern matches.
//
//   const Pattern x = wildcard();
//   rewrite(network, {"twice_negated", -(-x), [=](Rewrite& found) { return found[x]; }});
#pragma once

#include "graft/graph/pattern.h"

namespace graft {

/// A match as a rule gets it. A sweep goes from the inputs to the outputs, so everything that the
/// pattern has bound is rewritten already, and the rule builds on it directly.
class Rewrite : public Match {
 public:
  /// Internal.
  Rewrite(const Match& match, const OperatorNode& old_node);

  /// The root's node as it was before the sweep.
  const OperatorNode& old_node() const { return *old_node_; }
  /// What has become of that node's inputs.
  const SymbolVarArray& new_inputs() const { return root().owner().inputs(); }

  /// `return found.decline("the bias is ", shape);` keeps the node, and tells the log why.
  template <class... Pieces>
  SymbolVar decline(const Pieces&... pieces) {
    reason_ = cat(pieces...);
    return {};
  }
  /// Internal.
  const std::string& reason() const { return reason_; }

 private:
  const OperatorNode* old_node_;
  std::string reason_;
};

/// A pattern, and what replaces its matches.
struct Rule {
  /// For errors and the log.
  std::string name;
  Pattern pattern;
  /// Gives what replaces the root, of the same type and shape. After a null variable, the pattern's
  /// other ways to match are tried, and then the next rule.
  std::function<SymbolVar(Rewrite&)> replace;
  /// A value inside a match that is needed elsewhere is always kept, so its work may be done twice.
  /// A fusion declines such a match instead.
  bool is_fusion = false;
};

/// How far `rewrite` goes.
struct RewriteOptions {
  /// Repeats until a sweep changes nothing. Otherwise there is one sweep.
  bool until_stable = true;
  /// Rules that have not settled after this many sweeps are an error.
  int max_sweeps = 100;
  /// Whether the subgraphs that nodes hold are rewritten too.
  bool enter_subgraphs = true;
  DeclineLog on_declined;

  /// For use in a pass, which is given each subgraph anyway.
  static RewriteOptions in_pass(const CompileOptions& options);
};

/// Replaces each variable, other than an input of the network, by the first rule that takes it.
/// Returns whether any did. A sweep takes time linear in the size of the network. An error names
/// the rule, and leaves the network as it was.
bool rewrite(Network& network, const std::vector<Rule>& rules, const RewriteOptions& options = {});
bool rewrite(Network& network, const Rule& rule, const RewriteOptions& options = {});

}  // namespace graft
