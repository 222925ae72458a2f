#include "graft/graph/node.h"

#include <algorithm>

#include "graft/graph/operator.h"

namespace graft {

ComputingGraph* VarNode::owner_graph() const { return owner_->owner_graph(); }

std::string VarNode::name() const {
  if (!names_.empty()) return names_.front();
  const std::string base =
      owner_->name().empty() ? cat(owner_->type_name(), '_', owner_->id()) : owner_->name();
  return owner_->outputs().size() == 1 ? base : cat(base, ':', index_);
}

void VarNode::add_name(std::string_view name) {
  // A chain of identities gives one variable any number of names. Searching them all would take
  // quadratic time, and a repeat among so many is harmless.
  const auto searched = std::span(names_).first(std::min<size_t>(names_.size(), 64));
  if (!name.empty() && std::ranges::find(searched, name) == searched.end())
    names_.emplace_back(name);
}

void VarNode::rename(std::string_view name) {
  std::string copy(name);  // `name` may point into the list.
  std::erase(names_, copy);
  if (!copy.empty()) names_.insert(names_.begin(), std::move(copy));
}

VarNode* SymbolVar::operator->() const {
  GRAFT_CHECK(node_ != nullptr, "expected a variable, got a null SymbolVar");
  return node_;
}

const SymbolVar& SymbolVar::rename(std::string_view name) const {
  (*this)->rename(name);
  return *this;
}

std::string_view OperatorNode::type_name() const { return op_->describe().name; }

std::string OperatorNode::to_string() const {
  if (!name_.empty()) return cat(op_->title(), ' ', quote(name_));
  if (outputs_.empty() || output()->names().empty()) return op_->title();
  return cat(op_->title(), ' ', quote(output().name()));
}

}  // namespace graft
