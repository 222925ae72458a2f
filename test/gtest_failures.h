// Hands the checkers' failures to GoogleTest. This is compiled in the test program, so the testing
// library works with whichever release of GoogleTest that program has.
#pragma once

#include <gtest/gtest.h>

#include <string>

namespace graft::detail {

// Weak rather than inline, so that it is there although only the library calls it.
// NOLINTNEXTLINE(misc-definitions-in-headers)
[[gnu::weak, gnu::visibility("default")]] void report_failure(const std::string& message) {
  ADD_FAILURE() << message;
}

}  // namespace graft::detail
