// Names the files that people pass by mistake.
#pragma once

#include <optional>
#include <string_view>

namespace graft::serialization {

/// What a file that starts with `content` is, as "a PNG picture", if that is plain to see.
std::optional<std::string_view> describe_foreign_file(std::string_view content);

bool is_git_lfs_pointer(std::string_view content);

}  // namespace graft::serialization
