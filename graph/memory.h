#pragma once

#include <cstddef>
#include <memory>

namespace graft {

inline constexpr size_t huge_page_bytes = size_t{2} << 20;

/// Throws `OutOfMemoryError` if the machine has less memory, or a `MemoryLimit` has less left.
void check_available(size_t bytes);

/// Uninitialized memory, aligned for kernels. It counts against the thread's memory limits.
std::shared_ptr<std::byte> allocate(size_t bytes);
/// The same, for a caller that keeps the `MemoryCharge` itself.
std::shared_ptr<std::byte> allocate_uncharged(size_t bytes);

/// Throws `OutOfMemoryError`, because the system has refused `bytes`.
[[noreturn]] void fail_to_allocate(size_t bytes);

}  // namespace graft
