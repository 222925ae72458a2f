#pragma once

#include <new>

#include "graft/dnn/error.h"
#include "graft/dnn/float_mode.h"

namespace graft {

/// Runs the `body` of a public function that computes or allocates much. The caller's
/// floating-point state has no effect on it and is not changed by it, and `std::bad_alloc` leaves
/// it as an `OutOfMemoryError`.
template <class Mode = dnn::PlainFloatMode, class Body>
decltype(auto) entry_point(const Body& body) {
  const Mode float_mode;
  try {
    return body();
  } catch (const std::bad_alloc&) {
    // Short enough for a string to hold without allocating.
    throw OutOfMemoryError("out of memory");
  }
}

}  // namespace graft
