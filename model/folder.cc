#include "graft/model/folder.h"

#include <algorithm>
#include <cctype>

#include "graft/dnn/error.h"

namespace graft {

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator it(folder, error), end; !error && it != end;
       it.increment(error)) {
    entries.push_back(it->path());
  }
  if (error) {
    fail<FileError>("cannot read the folder ", quote(folder.string()), ": ", error.message());
  }
  std::ranges::sort(entries, {}, [](const std::filesystem::path& path) {
    return std::pair(path.native().size(), std::string_view(path.native()));
  });
  return entries;
}

std::string extension_of(const std::filesystem::path& path) {
  std::string extension = path.extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

}  // namespace graft
