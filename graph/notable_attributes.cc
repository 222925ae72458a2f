#include "graft/graph/notable_attributes.h"

#include "graft/graph/transient_operators.h"

namespace graft {
namespace {

Attributes defaults_of(const Operator& op) {
  const RegisteredOperator* registered = find_any_operator(op.describe().name);
  try {
    return registered != nullptr ? registered->create({})->attributes() : Attributes();
  } catch (const AbortedError&) {
    throw;
  } catch (const Error&) {
    return {};  // The operator has no defaults.
  }
}

}  // namespace

Attributes notable_attributes(const Operator& op) {
  Attributes attributes = op.attributes();
  if (attributes.empty()) return attributes;
  const Attributes defaults = defaults_of(op);
  const AttributeValue title = op.title();
  std::erase_if(attributes, [&](const Attribute& attribute) {
    const AttributeValue* usual = find_attribute(defaults, attribute.name);
    return (usual != nullptr && identical(*usual, attribute.value)) ||
           identical(attribute.value, title) || std::holds_alternative<Subgraph>(attribute.value);
  });
  return attributes;
}

}  // namespace graft
