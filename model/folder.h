#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace graft {

/// What a folder holds, with shorter names first, so that "set_2" comes before "set_10". Throws
/// `FileError` if it cannot be read.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

/// With its dot, and in lower case.
std::string extension_of(const std::filesystem::path& path);

}  // namespace graft
