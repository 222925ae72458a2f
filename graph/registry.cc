#include "graft/graph/registry.h"

#include <map>
#include <mutex>

namespace graft {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string_view, RegisteredOperator> entries;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

void register_operator(RegisteredOperator entry) {
  const std::scoped_lock lock(registry().mutex);
  const std::string_view name = entry.signature.name;
  GRAFT_CHECK(registry().entries.try_emplace(name, std::move(entry)).second, "an operator named ",
              quote(name), " is registered already");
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
