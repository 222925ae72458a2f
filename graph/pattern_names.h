// The names in a pattern. A misspelt one would match nothing, so they are checked: not when the
// pattern is made, since operators may be registered after that, but when it is first used.
#pragma once

#include "graft/graph/pattern.h"
#include "graft/graph/registry.h"

namespace graft {

/// Throws unless each name given to `is_op` and `has_attr` is that of a registered operator, or of
/// one in `graph` or its subgraphs. A pattern that has passed is not checked again.
void check_names(const Pattern& pattern, const ComputingGraph& graph);

/// Lets `is_op` take a title that nodes of this operator get from their maker.
void declare_title(const RegisteredOperator& entry, const std::string& title);

}  // namespace graft
