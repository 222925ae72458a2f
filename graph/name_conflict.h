// The error of registering a name twice.
#pragma once

#include <string>

namespace graft {

/// Throws an `Error` with this message. Nothing can catch it in a program's static initializer, so
/// if it goes uncaught, the program prints it with advice and exits with 1 instead of aborting.
[[noreturn]] void fail_name_conflict(const std::string& message);

}  // namespace graft
