#include "graft/opr/formula.h"

namespace graft {

Formula::Value Formula::constant(float value) { return add({.constant = value}); }

Formula::Value Formula::apply(const dnn::Elemwise::Param& function, std::vector<Value> operands) {
  return add({function, std::move(operands)});
}

Formula::Value Formula::add(Term term) {
  terms_.push_back(std::move(term));
  return node_->inputs().size() + terms_.size() - 1;
}

}  // namespace graft
