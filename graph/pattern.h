// Patterns over graphs. "graft/graph/pattern_rewrite.h" rewrites what they match, and
// "graft/opr/pattern.h" adds arithmetic.
//
//   const Pattern x = wildcard();
//   const Pattern conv = is_op("Convolution")(x, is_constant()).has_attr("groups", 1);
//   if (const auto found = match(is_op("Relu")(conv), y)) use((*found)[x], (*found)[conv].owner());
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "graft/graph/network.h"
#include "graft/graph/operator.h"

namespace graft {

struct PatternNode;
class GraphView;

/// Describes a variable and the nodes that compute it. Copies are the same pattern, and a pattern
/// that appears twice in another stands for one variable.
class Pattern {
 public:
  using Predicate = std::function<bool(SymbolVar)>;

  /// `is_constant(value)`, so that numbers can be operands.
  Pattern(double value);
  /// Internal.
  explicit Pattern(std::shared_ptr<const PatternNode> node) : node_(std::move(node)) {}

  /// This operator pattern, on exactly these inputs. The first two inputs of a commutative operator
  /// match in either order.
  Pattern with_inputs(std::vector<Pattern> inputs) const;
  template <class... Inputs>
  Pattern operator()(const Inputs&... inputs) const {
    return with_inputs({Pattern(inputs)...});
  }
  /// One output of a node with several. The pattern itself stands for output 0.
  Pattern operator[](size_t output) const;

  /// This pattern, where the predicate holds too.
  Pattern where(Predicate predicate) const;
  /// Numbers compare by value, at the precision of `float`.
  Pattern has_attr(std::string name, AttributeValue value) const;
  template <class T>
  Pattern has_attr(std::string name, const T& value) const {
    return has_attr(std::move(name), to_attribute(value));
  }
  Pattern has_attr(std::string name, std::initializer_list<int64_t> values) const;
  Pattern has_dtype(DType dtype) const;
  /// The variable must have this shape on every run. `Dim()` stands for any size.
  Pattern has_shape(Shape shape) const;
  Pattern has_type(const TensorType& type) const;

  /// `extend(*this)`, or else this pattern alone.
  Pattern optional(const std::function<Pattern(const Pattern&)>& extend) const;
  /// `a`, or else `b`.
  friend Pattern operator|(const Pattern& a, const Pattern& b);

  /// Internal.
  const PatternNode* node() const { return node_.get(); }

 private:
  std::shared_ptr<const PatternNode> node_;
};

/// Any variable.
Pattern wildcard();

/// Output 0 of a node whose operator has this name or title: "Convolution", "Elemwise", "Relu".
Pattern is_op(std::string name);
/// The same for the operators that `test` accepts.
Pattern is_op(std::function<bool(const Operator&)> test);

namespace detail {
// `test` accepts only operators that have this name or title.
Pattern is_op_called(std::string name, std::function<bool(const Operator&)> test);
}  // namespace detail

/// The same for the operator `Op`, if `test` is empty or accepts its parameters.
template <class Op>
Pattern is_op(std::function<bool(const typename Op::Param&)> test = nullptr) {
  return detail::is_op_called(
      std::string(Op::signature.name), [test = std::move(test)](const Operator& op) {
        // The names rule out most nodes faster than the cast would.
        const auto* typed =
            op.describe().name == Op::signature.name ? dynamic_cast<const Op*>(&op) : nullptr;
        return typed != nullptr && (!test || test(typed->param()));
      });
}

/// An input or a parameter, called `name` unless that is empty.
Pattern is_var(std::string name = {});

/// A constant, if `test` is empty or accepts its elements.
Pattern is_constant(std::function<bool(const HostTensorND&)> test = nullptr);
/// A constant of one element, of any rank, that holds `value` rounded to its precision.
Pattern is_constant(double value);

/// This very variable.
Pattern is_expr(SymbolVar var);

/// A `child` whose inputs all come from one `parent`, directly or through any number of nodes that
/// match `path`, with nothing else reading the parent or those nodes. Constants and parameters may
/// join on the way. What `path` matches is not bound.
Pattern dominates(const Pattern& parent, const Pattern& path, const Pattern& child);

/// One way in which a pattern fits a graph.
class Match {
 public:
  /// The variable that the whole pattern matched.
  SymbolVar root() const { return root_; }
  /// What a part of the pattern matched, or null if it is in an alternative that was not taken.
  SymbolVar operator[](const Pattern& part) const;
  /// The parameters of the node that `part` matched. Throws unless that is an `Op`.
  template <class Op>
  const typename Op::Param& param(const Pattern& part) const {
    return (*this)[part].owner().template cast_final_safe<Op>().param();
  }

  /// The nodes that operator patterns and paths matched, each after its inputs.
  std::vector<const OperatorNode*> nodes() const;
  /// What `nodes()` read from other nodes, each once, in the order of first use.
  SymbolVarArray arguments() const;
  /// Copies `nodes()` onto other `arguments()`, of any one graph, and gives the root's copy.
  SymbolVar rebuild(const SymbolVarArray& replacements) const;
  /// A result of `nodes()`, other than the root, that something else needs too; or null.
  SymbolVar needed_elsewhere() const;

 private:
  friend class Matcher;

  struct Binding {
    const PatternNode* pattern;
    SymbolVar var;
  };
  struct Region {
    SymbolVar parent;
    SymbolVar child;
  };

  SymbolVar root_;
  std::vector<Binding> bindings_;
  std::vector<Region> regions_;
  // Keeps the bound patterns alive.
  std::optional<Pattern> pattern_;
  std::shared_ptr<const GraphView> view_;
};

/// The first way in which `pattern` fits `var`, seen as the only output of its graph.
std::optional<Match> match(const Pattern& pattern, SymbolVar var);

/// A match for each variable that `pattern` fits, in `network` and in its subgraphs.
std::vector<Match> find_matches(const Pattern& pattern, const Network& network);

}  // namespace graft
