#include "graft/serialization/paddle/files.h"

#include <set>

#include "graft/serialization/paddle/import.h"
#include "graft/serialization/recognition.h"

namespace graft::serialization::paddle {
namespace {

namespace fs = std::filesystem;

// Empty unless `folder` is one that can be read.
std::set<fs::path> files_in(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (is_file(*entry) && !entry->path().filename().native().starts_with('.'))
      files.insert(*entry);
  }
  return files;
}

bool holds_program(const fs::path& path) {
  try {
    return looks_like_paddle(InputFile::make_fs(path)->bytes());
  } catch (const FileError&) {
    return false;  // It is missing, empty or unreadable.
  }
}

fs::path program_in(const fs::path& folder) {
  // A model may be there in both formats.
  std::set<fs::path> stems;
  fs::path found;
  for (const fs::path& path : files_in(folder)) {
    if (path.extension() != ".pdmodel" && !holds_program(path)) continue;
    stems.insert(path.stem());
    found = path;
  }
  if (stems.size() == 1) return found;
  if (stems.empty()) reject_companion_file(folder);
  fail<FileError>("expected one Paddle program in the folder ", quote(folder.string()), ", found ",
                  stems.size());
}

}  // namespace

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

std::optional<fs::path> program_with_prefix(const fs::path& prefix) {
  for (const char* extension : {".pdmodel", ".json"}) {
    if (fs::path path = prefix.native() + extension; is_file(path)) return path;
  }
  return std::nullopt;
}

fs::path locate_program(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return program_in(path);
  if (fs::exists(path, ignored)) return path;
  if (auto program = program_with_prefix(path)) return *program;
  reject_companion_file(path);
  return path;
}

std::vector<fs::path> weights_files_of(const fs::path& program) {
  const fs::path beside = fs::path(program).replace_extension(".pdiparams");
  std::vector<fs::path> paths;
  for (const char* name : {"__params__", "params", "weights"})
    paths.push_back(program.parent_path() / name);
  paths.insert(program.has_extension() ? paths.begin() : paths.end(), beside);
  paths.push_back(fs::path(program).replace_extension(".PDIPARAMS"));
  return paths;
}

void reject_companion_file(const fs::path& path) {
  std::set<fs::path> related = files_in(path);
  related.insert({path, path.native() + ".pdparams"});
  for (const fs::path& file : related) {
    if (!is_file(file)) continue;
    if (file.extension() == ".pdparams" || (file == path && file.extension() == ".pdopt")) {
      fail<FileError>(quote(file.string()), ' ', checkpoint_explanation);
    }
    if (file.extension() == ".pdiparams" || file.filename() == "__params__") {
      fail<FileError>(quote(file.string()),
                      " holds only the weights of a Paddle model: open its program, which is a "
                      ".pdmodel, .json or __model__ file");
    }
  }
}

}  // namespace graft::serialization::paddle
