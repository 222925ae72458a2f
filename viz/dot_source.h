#pragma once

#include "graft/viz/graphviz.h"

namespace graft::viz {

/// The graphs in the DOT language, with the default style under the options' attributes.
std::string dot_source(const std::deque<VizGraph>& graphs, const GraphvizOptions& options);

}  // namespace graft::viz
