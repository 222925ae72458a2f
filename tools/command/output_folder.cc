#include "graft/tools/command/output_folder.h"

#include "graft/dnn/error.h"
#include "graft/model/folder.h"

namespace graft::command {

void prepare_folder(const std::filesystem::path& folder,
                    const std::function<bool(const std::string& name)>& is_stale) {
  std::error_code error;
  create_directories(folder, error);
  if (error) {
    fail<FileError>("cannot create the folder ", quote(folder.string()), ": ", error.message());
  }
  for (const std::filesystem::path& path : entries_of(folder)) {
    if (!is_stale(path.filename()) || !is_regular_file(path, error)) continue;
    remove(path, error);
    if (error) fail<FileError>("cannot remove ", quote(path.string()), ": ", error.message());
  }
}

}  // namespace graft::command
