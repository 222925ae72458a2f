// Rules that remove and merge transposes and reshapes.
#pragma once

#include "graft/graph/pattern_rewrite.h"

namespace graft::gopt {

std::vector<Rule> movement_rules();

}  // namespace graft::gopt
