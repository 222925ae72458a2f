// Whether the name of a file to write tells its format. Both functions throw unless it does.
#pragma once

#include <filesystem>

namespace graft {

void check_model_extension(const std::filesystem::path& path);
void check_drawing_extension(const std::filesystem::path& path);

}  // namespace graft
