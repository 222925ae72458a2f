// Memory straight from the system, for what runs stream through: arenas and packed weights. Huge
// pages spare them TLB misses, and cost a small part of what as many bytes of small ones do to
// fault in.
#pragma once

#include <cstddef>
#include <memory>

#include "graft/graph/limit_checks.h"

namespace graft {

/// Like `allocate`, for a block that lives long. Small ones share huge pages with each other.
std::shared_ptr<std::byte> allocate_lasting(size_t bytes);

/// A block that keeps its pages when it grows, so that only the new part has to be faulted in.
class GrowingBlock {
 public:
  std::byte* data() const { return data_.get(); }
  size_t bytes() const { return bytes_; }

  /// Makes it hold at least `bytes`, perhaps at another address, and with `keep` its content.
  /// Throws `OutOfMemoryError` when there is not that much memory.
  void grow(size_t bytes, bool keep) {
    if (bytes > charge_.bytes()) grow_further(bytes, keep);
  }

 private:
  void grow_further(size_t bytes, bool keep);
  void move_to_larger(size_t bytes, bool keep);

  // For the most that was asked for. The pages after that are untouched.
  MemoryCharge charge_;
  std::shared_ptr<std::byte> data_;
  size_t bytes_ = 0;
  bool is_mapped_ = false;
};

}  // namespace graft
