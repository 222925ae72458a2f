// Working on pictures with graft's own operators. A picture is float32 [N, C, height, width].
#pragma once

#include "graft/graft.h"

namespace examples {

/// Builds a graph on one tensor, and runs it once.
inline graft::HostTensorND computed(
    const graft::HostTensorND& input,
    const std::function<graft::SymbolVar(graft::SymbolVar)>& build) {
  const auto graph = graft::ComputingGraph::make();
  const auto host = std::make_shared<graft::HostTensorND>(input);
  graft::HostTensorND result;
  const graft::SymbolVar y = build(graft::opr::Host2DeviceCopy::make(*graph, host));
  graph->compile({graft::make_callback_copy(y, result)})->execute();
  return result;
}

/// Bicubic resizing as picture editors do it.
inline graft::opr::Resize::Param bicubic() {
  return {.mode = graft::opr::Resize::Mode::Cubic,
          .cubic_coefficient = -0.5F,
          .antialias = true,
          .axes = {2, 3}};
}

/// The middle of a picture.
inline graft::SymbolVar middle(graft::SymbolVar picture, int64_t height, int64_t width) {
  const int64_t top = (picture.shape()[2] - height) / 2;
  const int64_t left = (picture.shape()[3] - width) / 2;
  return graft::opr::Slice::make(picture, {{2, top, top + height}, {3, left, left + width}});
}

}  // namespace examples
