// Placing blocks of memory with known lifetimes in one arena.
#pragma once

#include <cstddef>
#include <span>

namespace graft {

struct ArenaBlock {
  size_t bytes = 0;
  /// It is alive at these times and all between.
  size_t first = 0;
  size_t last = 0;
  size_t offset = 0;
  /// Its offset is given. Such blocks are alive from the earliest time on.
  bool is_fixed = false;
};

struct ArenaSize {
  size_t bytes = 0;
  /// The most that is alive at once.
  size_t live_bytes_bound = 0;
};

/// Gives each block an aligned offset, so that no two that are alive together overlap.
ArenaSize place_blocks(std::span<ArenaBlock> blocks);

}  // namespace graft
