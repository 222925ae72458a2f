// Prints what files and other languages may rely on in the registered operators, one fact a line.

#include <iostream>
#include <sstream>

#include "graft/graph/registry.h"

namespace graft {
namespace {

constexpr std::string_view attribute_kinds[] = {"bool",  "integer", "real",   "string",  "integers",
                                                "reals", "strings", "tensor", "subgraph"};
static_assert(std::size(attribute_kinds) == std::variant_size_v<AttributeValue>);

void print_facts(const RegisteredOperator& entry) {
  const std::string_view name = entry.signature.name;
  std::cout << name << '\n';
  std::istringstream arguments{std::string(entry.signature.arguments)};
  std::string argument;
  for (int place = 0; std::getline(arguments >> std::ws, argument, ','); ++place) {
    std::cout << name << " input " << place << ": " << argument << '\n';
  }
  if (!entry.attributes) return;
  for (const auto& [attribute, choices, is_required] : entry.attributes()) {
    const std::string place = cat(name, " attribute ", attribute.name);
    std::cout << place << ": " << attribute_kinds[attribute.value.index()] << '\n';
    if (!is_required) std::cout << name << " default " << attribute.to_string() << '\n';
    for (const std::string& choice : choices) std::cout << place << " may be " << choice << '\n';
  }
}

}  // namespace
}  // namespace graft

int main() {
  for (const auto* entry : graft::registered_operators()) graft::print_facts(*entry);
}
