// How the checkers fail a test, without knowing the test framework.
#pragma once

#include <string>

namespace graft::detail {

// The test program defines it, through gtest_failures.h.
void report_failure(const std::string& message);

}  // namespace graft::detail
