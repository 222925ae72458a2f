#include "graft/graph/registry.h"

#include "graft/dnn/locks.h"
#include "graft/graph/registration.h"

#include <map>

namespace graft {
namespace {

struct Registry {
  dnn::Mutex mutex;
  std::map<std::string_view, RegisteredOperator> entries;
  // Plans, and threads that have found an entry, go on using it.
  std::vector<decltype(entries)::node_type> replaced;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

void register_operator(RegisteredOperator entry) {
  const std::string_view name = entry.signature.name;
  register_together([&] {
    submit({.conflict = cat("an operator named ", quote(name), " is registered already"),
            .is_taken = [name] { return find_operator(name) != nullptr; },
            .add =
                [name, entry = std::move(entry)] {
                  const std::scoped_lock lock(registry().mutex);
                  if (auto old = registry().entries.extract(name)) {
                    registry().replaced.push_back(std::move(old));
                  }
                  registry().entries.emplace(name, entry);
                }});
  });
}

const RegisteredOperator* find_operator(std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().entries.find(name);
  return found == registry().entries.end() ? nullptr : &found->second;
}

std::vector<const RegisteredOperator*> registered_operators() {
  const std::scoped_lock lock(registry().mutex);
  std::vector<const RegisteredOperator*> all;
  for (const auto& [name, entry] : registry().entries) all.push_back(&entry);
  return all;
}

}  // namespace graft
