#include "graft/serialization/onnx/scope.h"

#include <algorithm>

namespace graft::serialization::onnx {

const Attribute* find_bound(const BoundAttributes& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &BoundAttributes::value_type::first);
  return found == attributes.end() ? nullptr : found->second;
}

Scope::Scope(Opsets opsets, std::string prefix, BoundAttributes arguments)
    : opsets_(std::move(opsets)), prefix_(std::move(prefix)), arguments_(std::move(arguments)) {}

Scope::Scope(Scope* outer) : outer_(outer), root_(outer->root_) {}

int64_t Scope::opset(const std::string& domain) const {
  const auto entry = opsets().find(domain);
  return entry == opsets().end() ? 1 : entry->second;
}

BoundAttributes Scope::attributes_of(const Node& node) const {
  BoundAttributes attributes;
  for (const Attribute& attribute : node.attributes) {
    const Attribute* value = attribute.reference.empty()
                                 ? &attribute
                                 : find_bound(root_->arguments_, attribute.reference);
    if (value != nullptr) attributes.emplace_back(attribute.name, value);
  }
  return attributes;
}

void Scope::define(std::string_view name, const Value& value) {
  if (!values_.try_emplace(name, value).second) {
    fail<FileError>("the tensor ", quote(name), " is defined twice");
  }
}

Value* Scope::find(std::string_view name) {
  for (Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto entry = scope->values_.find(name); entry != scope->values_.end()) {
      return &entry->second;
    }
  }
  return nullptr;
}

std::vector<std::string> Scope::visible_names() const {
  std::vector<std::string> names;
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    for (const auto& entry : scope->values_) names.emplace_back(entry.first);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace graft::serialization::onnx
