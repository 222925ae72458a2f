#include "graft/graph/registry.h"

#include <map>

#include "graft/dnn/locks.h"
#include "graft/graph/registration.h"
#include "graft/graph/transient_operators.h"

namespace graft {
namespace {

class Registry {
 public:
  void submit_entry(RegisteredOperator entry) {
    const std::string_view name = entry.signature.name;
    register_together([&] {
      submit({.conflict = cat("an operator named ", quote(name), " is registered already"),
              .is_taken = [name] { return find_any_operator(name) != nullptr; },
              .add = [this, entry = std::move(entry)] { replace(entry); }});
    });
  }

  const RegisteredOperator* find(std::string_view name) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(name);
    return found == entries_.end() ? nullptr : &found->second;
  }

  std::vector<const RegisteredOperator*> all() {
    const std::scoped_lock lock(mutex_);
    std::vector<const RegisteredOperator*> result;
    for (const auto& [name, entry] : entries_) result.push_back(&entry);
    return result;
  }

 private:
  void replace(const RegisteredOperator& entry) {
    const std::scoped_lock lock(mutex_);
    if (auto old = entries_.extract(entry.signature.name)) replaced_.push_back(std::move(old));
    entries_.emplace(entry.signature.name, entry);
  }

  dnn::Mutex mutex_;
  std::map<std::string_view, RegisteredOperator> entries_;
  // Plans, and threads that have found an entry, go on using it.
  std::vector<decltype(entries_)::node_type> replaced_;
};

Registry& lasting() {
  static Registry instance;
  return instance;
}

Registry& transient() {
  static Registry instance;
  return instance;
}

}  // namespace

void register_operator(RegisteredOperator entry) { lasting().submit_entry(std::move(entry)); }

void register_transient_operator(RegisteredOperator entry) {
  transient().submit_entry(std::move(entry));
}

const RegisteredOperator* find_operator(std::string_view name) { return lasting().find(name); }

const RegisteredOperator* find_any_operator(std::string_view name) {
  const RegisteredOperator* entry = find_operator(name);
  return entry != nullptr ? entry : transient().find(name);
}

std::vector<const RegisteredOperator*> registered_operators() { return lasting().all(); }

std::vector<const RegisteredOperator*> transient_operators() { return transient().all(); }

}  // namespace graft
