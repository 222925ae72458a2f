// A plug-in whose second operator has a built-in one's name.
#include "graft/extension/custom_operator.h"

using namespace graft;

namespace {

CustomOperator identity(const char* name) {
  const auto same = [](const SymbolVarArray& inputs, const AttributeReader&) { return inputs; };
  return OperatorDefinition(name).argument("x").composition(same).define();
}

const CustomOperator first = identity("clashing.innocent");
const CustomOperator second = identity("Softmax");

}  // namespace
