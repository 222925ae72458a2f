// How an operator tells the fusion of elementwise chains what it computes.
#pragma once

#include "graft/dnn/elemwise.h"
#include "graft/graph/node.h"

namespace graft {

/// One node's output as elementwise functions of its inputs and of float32 constants. The last
/// function gives the output.
class Formula {
 public:
  /// The node's inputs are the first values, and constants and results follow as they are made.
  using Value = size_t;

  /// Internal. A function of earlier values, or without operands a constant.
  struct Term {
    dnn::Elemwise::Param function;
    std::vector<Value> operands;
    float constant = 0;
  };

  /// Internal.
  explicit Formula(const OperatorNode& node) : node_(&node) {}
  const std::vector<Term>& terms() const { return terms_; }

  const OperatorNode& node() const { return *node_; }

  /// Each adds a value.
  Value constant(float value);
  Value apply(const dnn::Elemwise::Param& function, std::vector<Value> operands);

 private:
  Value add(Term term);

  const OperatorNode* node_;
  std::vector<Term> terms_;
};

}  // namespace graft
