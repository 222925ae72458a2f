#pragma once

#include <string_view>

namespace graft {

/// The release that these headers belong to. The packages take their version from this line.
inline constexpr std::string_view version = "0.1.0";

}  // namespace graft
