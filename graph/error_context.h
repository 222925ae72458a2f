#pragma once

#include <string_view>

namespace graft {

/// For a `catch (...)` around code that may be a user's. Rethrows an `Error` with "`place`: "
/// before its message, and turns anything else into such an `Error`.
[[noreturn]] void rethrow_at(std::string_view place);

}  // namespace graft
