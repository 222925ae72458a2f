// How an operator tells the fusion of elementwise chains what it computes.
#pragma once

#include "graft/dnn/elemwise_chain.h"
#include "graft/graph/node.h"

namespace graft {

/// One node's output as elementwise functions of its inputs and of float32 constants. The last
/// function gives the output.
class Formula {
 public:
  /// The node's inputs are the first values, and constants and results follow as they are made.
  using Value = size_t;
  /// A function of earlier values, or without operands a constant.
  struct Term {
    dnn::ElemwiseChain::Step step;
    float constant = 0;
  };

  explicit Formula(const OperatorNode& node) : node_(&node) {}

  const OperatorNode& node() const { return *node_; }
  const std::vector<Term>& terms() const { return terms_; }

  Value constant(float value) { return add({.constant = value}); }
  Value apply(const dnn::Elemwise::Param& function, std::vector<Value> operands) {
    return add({{function, std::move(operands)}});
  }

 private:
  Value add(Term term) {
    terms_.push_back(std::move(term));
    return node_->inputs().size() + terms_.size() - 1;
  }

  const OperatorNode* node_;
  std::vector<Term> terms_;
};

}  // namespace graft
