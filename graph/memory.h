#pragma once

#include <cstddef>
#include <memory>

namespace graft {

/// Uninitialized memory, aligned for kernels. Throws `Error` when there is not that much.
std::shared_ptr<std::byte> allocate(size_t bytes);

}  // namespace graft
