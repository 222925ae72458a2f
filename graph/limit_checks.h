// How graft's own code keeps to the `LimitScope`s of its thread.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "graft/graph/resource_limits.h"

namespace graft {

/// True if `check_stop` might throw, so that a hot loop can leave it out.
bool can_be_stopped();
/// Throws `CancelledError` or `DeadlineError` if the caller wants the work to end.
void check_stop();

/// The smallest memory limit that applies, or `SIZE_MAX`.
size_t tightest_memory_limit();

/// Memory that counts against the limits under which it was taken, until this is destroyed.
class MemoryCharge {
 public:
  MemoryCharge() = default;
  explicit MemoryCharge(size_t bytes) { grow_to(bytes); }
  MemoryCharge(MemoryCharge&& other) noexcept { *this = std::move(other); }
  MemoryCharge& operator=(MemoryCharge&& other) noexcept;
  ~MemoryCharge();

  size_t bytes() const { return bytes_; }
  /// Throws `OutOfMemoryError`, and changes nothing, if a limit has no room for the difference.
  void grow_to(size_t bytes);

 private:
  struct Share {
    MemoryLimit limit;
    size_t bytes = 0;
  };

  void add(Share share);

  std::vector<Share> shares_;
  size_t bytes_ = 0;
};

/// The innermost scope of this thread, or null.
const LimitScope* innermost_limits();

/// While it lives, what a piece of `parallel` allocates counts against the limits of its caller,
/// whose `innermost_limits` it is given. The piece is not stopped.
class BorrowedLimits {
 public:
  explicit BorrowedLimits(const LimitScope* callers);
  ~BorrowedLimits();
  BorrowedLimits(const BorrowedLimits&) = delete;
  BorrowedLimits& operator=(const BorrowedLimits&) = delete;

 private:
  const LimitScope* own_;
  const LimitScope* outer_borrowed_;
};

}  // namespace graft
