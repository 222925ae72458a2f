#include "graft/model/folder.h"

#include <algorithm>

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

}  // namespace graft
