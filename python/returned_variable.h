#pragma once

#include "graft/python/conversions.h"

namespace graft::python {

/// The variable that a Python function built in `graph`, or a null one for None. One of another
/// graph is refused at once, since that graph may go with `result`.
inline SymbolVar returned_variable(nb::handle result, const ComputingGraph& graph) {
  if (result.is_none()) return {};
  const auto var = from_python<SymbolVar>(result);
  GRAFT_CHECK(&var.graph() == &graph, "expected a variable that is built on those that ",
              "the function got, but ", quote(var.name()), " belongs to another graph");
  return var;
}

}  // namespace graft::python
