#include "graft/model/formats.h"

#include <algorithm>
#include <array>

#include "graft/graph/entry_point.h"
#include "graft/model/extension_check.h"
#include "graft/model/folder.h"
#include "graft/model/interface.h"
#include "graft/serialization/graft_file.h"
#include "graft/serialization/onnx/import.h"
#include "graft/serialization/paddle/files.h"
#include "graft/serialization/paddle/import.h"
#include "graft/serialization/recognition.h"

namespace graft {
namespace {

namespace fs = std::filesystem;
using serialization::ExportOptions;
using serialization::ImportOptions;
using serialization::InputFile;

struct Format {
  std::string_view name;
  std::string_view extension;
  bool (*recognizes)(std::span<const std::byte> bytes);
  Network (*read)(const InputFile& file, const ImportOptions& options);
  // Null if graft only reads it.
  void (*write)(const Network& network, const fs::path& path, const ExportOptions& options);
};

// Formats with a signature come before those that can only be guessed.
constexpr std::array formats = {
    Format{".graft", ".graft", serialization::looks_like_graft,
           [](const InputFile& file, const ImportOptions& options) {
             return with_input_types(serialization::load_graft(file), options);
           },
           [](const Network& network, const fs::path& path, const ExportOptions& options) {
             GRAFT_CHECK(!options.external_data, "only an ONNX file can have external data");
             serialization::save_graft(network, path);
           }},
    Format{"ONNX", ".onnx", serialization::looks_like_onnx, serialization::import_onnx,
           serialization::export_onnx},
    Format{"Paddle", ".pdmodel", serialization::looks_like_paddle, serialization::import_paddle,
           nullptr},
};

std::string format_names() {
  std::string names;
  for (const Format& format : formats) {
    if (!names.empty()) names += &format == &formats.back() ? " or " : ", ";
    names += format.name;
  }
  return names;
}

const Format* format_of_content(const InputFile& file) {
  const auto found = std::ranges::find_if(
      formats, [&](const Format& format) { return format.recognizes(file.bytes()); });
  return found == formats.end() ? nullptr : &*found;
}

const Format* format_of_name(const fs::path& path) {
  const std::string extension = extension_of(path);
  const auto found = std::ranges::find(formats, extension, &Format::extension);
  return found == formats.end() ? nullptr : &*found;
}

const Format& format_to_write(const fs::path& path) {
  const Format* format = format_of_name(path);
  if (format != nullptr && format->write != nullptr) return *format;
  std::string extensions;
  for (const Format& other : formats) {
    if (other.write != nullptr)
      extensions += cat(extensions.empty() ? "" : " or ", other.extension);
  }
  fail<UnsupportedError>("cannot write ", quote(path.string()), ": expected a name that ends in ",
                         extensions);
}

bool holds_model(const fs::path& path) {
  try {
    return format_of_content(*InputFile::make_fs(path)) != nullptr;
  } catch (const FileError&) {
    return false;  // It is empty or unreadable.
  }
}

// Names count first here: a file of weights may look like a model by chance, and a damaged model
// deserves its own message.
fs::path model_in(const fs::path& folder) {
  std::vector<fs::path> named;
  std::vector<fs::path> others;
  for (const fs::path& path : entries_of(folder)) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored) || path.filename().string().starts_with('.')) continue;
    (format_of_name(path) != nullptr ? named : others).push_back(path);
  }
  if (named.empty()) std::ranges::copy_if(others, std::back_inserter(named), holds_model);
  if (named.empty()) {
    serialization::paddle::reject_companion_file(folder);
    fail<FileError>("expected a ", format_names(), " model in the folder ", quote(folder.string()),
                    ", found none");
  }
  if (named.size() > 1) {
    fail<FileError>("expected one model in the folder ", quote(folder.string()), ", found ",
                    named.size(), ", such as ", quote(named[0].filename().string()), " and ",
                    quote(named[1].filename().string()));
  }
  return named.front();
}

}  // namespace

Network read_network(const fs::path& path, const ImportOptions& options) {
  std::error_code ignored;
  const fs::path file = fs::is_directory(path, ignored)
                            ? model_in(path)
                            : serialization::paddle::locate_program(path);
  return read_network(*InputFile::make_fs(file), options);
}

Network read_network(const InputFile& file, const ImportOptions& options) {
  return entry_point([&] {
    if (const Format* format = format_of_content(file)) return format->read(file, options);
    if (file.text().starts_with("version https://git-lfs")) {
      file.reject("is a Git LFS pointer, not the model: fetch that with 'git lfs pull'");
    }
    if (!file.path().empty()) serialization::paddle::reject_companion_file(file.path());
    file.reject("is not a model: expected ", format_names(), ", got a file that starts with ",
                quote(file.text().substr(0, 12)));
  });
}

void check_model_extension(const fs::path& path) { format_to_write(path); }

void check_writable(const fs::path& path) {
  format_to_write(path);
  serialization::OutputFile::make_fs(path);
}

void write_network(const Network& network, const fs::path& path, const ExportOptions& options) {
  entry_point([&] { format_to_write(path).write(network, path, options); });
}

}  // namespace graft
