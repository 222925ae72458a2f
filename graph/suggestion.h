#pragma once

#include <span>
#include <string>
#include <string_view>

namespace graft {

/// The end of a message about a name that is not among `names`: "; did you mean 'x'?" if one is
/// close, or else a list of them if that is short.
std::string suggestion(std::string_view typed, std::span<const std::string> names);

}  // namespace graft
