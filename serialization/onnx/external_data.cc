#include "graft/serialization/onnx/external_data.h"

#include <algorithm>
#include <charconv>

#include "graft/serialization/foreign_file.h"

namespace graft::serialization::onnx {
namespace {

namespace fs = std::filesystem;

std::optional<uint64_t> number(const std::map<std::string, std::string>& entries,
                               const std::string& key) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return std::nullopt;
  const std::string& text = entry->second;
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail<FileError>("expected a number as the ", key, " of its external data, got ", quote(text));
  }
  return value;
}

bool lies_under(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

fs::path resolved(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(path, ignored);
}

// Caches such as Hugging Face's make each file a link into one store, so the folder that the
// model's own link leads to counts as its folder too.
fs::path checked_path(const InputFile& model, const std::string& location) {
  if (model.folder().empty()) {
    fail<FileError>("its elements are in the file ", quote(location),
                    ", which a model in memory cannot reach; import it from its path");
  }
  const fs::path relative = fs::path(location).lexically_normal();
  const bool is_inside = !relative.empty() && relative.is_relative() && *relative.begin() != ".." &&
                         location.find('\0') == std::string::npos;
  if (!is_inside) {
    fail<FileError>("expected external data under the model's folder, got ", quote(location));
  }
  const fs::path path = model.folder() / relative;
  const fs::path target = resolved(path);
  if (!lies_under(target, resolved(model.folder())) &&
      !lies_under(target, resolved(model.path()).parent_path())) {
    fail<FileError>("expected external data under the model's folder, got ", quote(location),
                    ", which leads to ", quote(target.native()));
  }
  std::error_code ignored;
  if (fs::is_other(target, ignored)) {
    fail<FileError>("expected external data in an ordinary file, got ", quote(location));
  }
  return path;
}

}  // namespace

const InputFile& ExternalData::open(const std::string& location) {
  std::unique_ptr<InputFile>& file = files_[location];
  if (file != nullptr) return *file;
  auto opened = InputFile::make_fs(checked_path(model_, location));
  if (is_git_lfs_pointer(opened->text()))
    opened->reject("is ", *describe_foreign_file(opened->text()));
  file = std::move(opened);
  return *file;
}

FileRange ExternalData::locate(const std::map<std::string, std::string>& entries, size_t size) {
  const auto location = entries.find("location");
  if (location == entries.end()) fail<FileError>("its external data has no location");
  const uint64_t offset = number(entries, "offset").value_or(0);
  // A length of 0 is written for "not given".
  const uint64_t length = number(entries, "length").value_or(0);
  if (length != 0 && length != size) {
    fail<FileError>("expected ", size, " bytes of external data, got a length of ", length);
  }
  const InputFile& file = open(location->second);
  const size_t available = file.bytes().size();
  if (offset > available || size > available - offset) {
    file.reject("is cut short: expected ", size, " bytes at offset ", offset, ", and it has ",
                available, " in all");
  }
  return {file, file.bytes().subspan(offset, size)};
}

}  // namespace graft::serialization::onnx
