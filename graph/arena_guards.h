// To AddressSanitizer an arena is one block. This shows it the buffers inside.
#pragma once

#include "graft/graph/plan.h"

namespace graft {

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool is_address_sanitized = true;
#else
inline constexpr bool is_address_sanitized = false;
#endif

/// Where a step's operand lies in the arena.
struct GuardedOperand {
  /// Among the inputs, the outputs and the workspace, in that order.
  size_t index;
  size_t offset;
  /// The buffer that holds it.
  size_t buffer_offset;
  size_t buffer_bytes;
};

/// While `step` runs, all of the arena but the buffers of `operands` will be out of bounds.
void guard_arena(Segment::Step& step, size_t arena_bytes, std::vector<GuardedOperand> operands);

}  // namespace graft
