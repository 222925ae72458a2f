// The demo's own picture, and the sheet that shows its results. Pictures are [1, 3, height, width].
#pragma once

#include <string>
#include <vector>

#include "graft/graft.h"

namespace examples {

/// Overlapping discs, rings, boxes and lines with smooth edges, always the same ones.
graft::HostTensorND draw_shapes(int64_t side);

struct Panel {
  /// Digits, and the letters of "bicubic", "graft", "original" and "dB". Others stay blank.
  std::string caption;
  graft::HostTensorND picture;
};

/// Pictures of one size side by side, under their captions. A bar below each marks its columns
/// from `first_marked` on.
graft::HostTensorND draw_sheet(const std::vector<Panel>& panels, int64_t first_marked);

}  // namespace examples
