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
  const auto& [name, argument_list, description, version] = entry.signature;
  std::cout << name << '\n';
  for (int stored = entry.upgrade ? 1 : version; stored <= version; ++stored) {
    std::cout << name << " reads version " << stored << '\n';
  }
  // In the form of tools/api/bounds.py.
  std::string required;
  const auto require = [&](std::string_view what) {
    required += cat(required.empty() ? "" : "; ", what);
  };
  std::istringstream arguments{std::string(argument_list)};
  std::string argument;
  for (int place = 0; std::getline(arguments >> std::ws, argument, ','); ++place) {
    const std::string input = cat("input ", place);
    std::cout << name << ' ' << input << ": " << argument.substr(0, argument.find_first_of("?."))
              << '\n';
    if (argument.ends_with("...")) std::cout << name << ' ' << input << " repeats\n";
    if (!argument.ends_with('?')) require(input);
  }
  for (const auto& [attribute, choices, is_required] :
       entry.attributes ? entry.attributes() : std::vector<AttributeSpec>()) {
    const std::string place = cat(name, " attribute ", attribute.name);
    std::cout << place << ": " << attribute_kinds[attribute.value.index()] << '\n';
    for (const std::string& choice : choices) std::cout << place << " may be " << choice << '\n';
    if (is_required) {
      require(attribute.name);
    } else {
      std::cout << name << " default " << attribute.to_string() << '\n';
    }
  }
  std::cout << name << " requires at most (" << required << ")\n";
}

}  // namespace
}  // namespace graft

int main() {
  for (const auto* entry : graft::registered_operators()) graft::print_facts(*entry);
}
