#pragma once

#include <cstddef>
#include <memory>

namespace graft {

inline constexpr size_t huge_page_bytes = size_t{2} << 20;

/// Throws `Error` if the machine has less memory.
void check_available(size_t bytes);

/// Uninitialized memory, aligned for kernels. Throws `Error` when there is not that much.
std::shared_ptr<std::byte> allocate(size_t bytes);

}  // namespace graft
