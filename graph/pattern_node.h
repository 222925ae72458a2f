// What a pattern is made of.
#pragma once

#include <atomic>

#include "graft/graph/pattern.h"

namespace graft {

struct PatternNode {
  enum class Kind : uint8_t {
    /// `test` holds, if there is one.
    Leaf,
    /// `test` holds, and the node belongs to the match.
    Operator,
    /// The node fits `parts[0]`, which is not bound, and its inputs the other parts.
    Call,
    /// The variable is output `index` of a node that `parts[0]` matches.
    Output,
    /// `test` holds and `parts[0]` matches.
    Filter,
    /// One of the parts matches.
    Either,
    /// The parts are the parent, the path and the child.
    Dominates,
  };

  Kind kind = Kind::Leaf;
  Pattern::Predicate test;
  std::vector<Pattern> parts;
  size_t index = 0;
  /// Unless it is empty, an `Operator` fits only those that have this name or title.
  std::string required_name;
  /// Whether it looks at the node that computes its variable.
  bool names_operator = false;
  /// Its size with every repeated part written out, which bounds the matcher's recursion.
  size_t size = 1;

  /// What `is_op` or `has_attr` was given, and the attribute's value if that is a string.
  std::optional<std::string> name;
  std::optional<std::string> text;
  mutable bool has_unchecked_names = false;
  /// Whether `check_names` has work left in it or its parts. Threads share patterns.
  std::atomic_ref<bool> is_unchecked() const { return std::atomic_ref(has_unchecked_names); }
};

}  // namespace graft
