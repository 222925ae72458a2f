#include "graft/extension/plugin.h"

#include <dlfcn.h>
#include <elf.h>

#include <cstring>
#include <map>
#include <mutex>

#include "graft/graph/error_context.h"
#include "graft/graph/module.h"
#include "graft/graph/registration.h"
#include "graft/serialization/file.h"

namespace graft {
namespace {

using serialization::InputFile;

// The loader maps a file without looking at its size, and would crash on one that is cut short.
void expect_whole_library(const InputFile& file) {
  const size_t size = file.bytes().size();
  if (!file.text().starts_with(ELFMAG)) file.reject("is not a shared library");
  Elf64_Ehdr header{};
  if (size < sizeof header) file.reject("is cut short");
  std::memcpy(&header, file.bytes().data(), sizeof header);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN) {
    file.reject("is not a 64-bit shared library");
  }
  const auto expect_range = [&](uint64_t offset, uint64_t bytes) {
    if (offset > size || bytes > size - offset) file.reject("is cut short");
  };
  expect_range(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  for (size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    std::memcpy(&segment, file.bytes().data() + header.e_phoff + i * sizeof segment,
                sizeof segment);
    expect_range(segment.p_offset, segment.p_filesz);
  }
}

// It reads the file, since a library's initializers have run by the time that it can be asked.
void expect_marker(const InputFile& file) {
  constexpr size_t longest = 100;
  const std::string_view own = detail::plugin_marker.data();
  const size_t prefix = own.find(':') + 2;
  const size_t at = file.text().find(own.substr(0, prefix));
  if (at == std::string_view::npos) {
    file.reject(
        "is a shared library, but not a graft plug-in: none of its sources includes graft/graft.h");
  }
  std::string_view theirs = file.text().substr(at + prefix, longest);
  theirs = theirs.substr(0, theirs.find('\0'));
  if (theirs == own.substr(prefix)) return;
  file.reject("was built for ", quote(theirs), ", and this graft has ", quote(own.substr(prefix)),
              ": rebuild the plug-in with this graft's headers");
}

[[noreturn]] void fail_loading() {
  const char* const text = dlerror();
  const std::string_view cause = text != nullptr ? text : "";
  const bool lacks_graft =
      cause.find("undefined symbol") != cause.npos && cause.find("5graft") != cause.npos;
  fail<FileError>(
      printable(cause),
      lacks_graft
          ? "; it was built for another graft, or this program does not export graft's symbols"
          : "");
}

// A library's initializers run once, so a second attempt must repeat the first one's error.
struct Failures {
  // Recursive, because a plug-in may load another.
  std::recursive_mutex mutex;
  std::map<void*, std::string> by_handle;
};

void open_library(const std::filesystem::path& path) {
  static Failures failures;
  const std::scoped_lock lock(failures.mutex);
  if (void* loaded = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD)) {
    const auto failure = failures.by_handle.find(loaded);
    GRAFT_CHECK(failure == failures.by_handle.end(), failure->second);
    return;
  }
  offer_symbols_to_libraries();
  // It is never closed, since nodes and plans point into it.
  void* handle = nullptr;
  try {
    register_together([&] {
      handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle == nullptr) fail_loading();
    });
  } catch (const std::exception& error) {
    if (handle != nullptr) failures.by_handle.emplace(handle, error.what());
    throw;
  }
}

}  // namespace

void load_plugin(const std::filesystem::path& path) {
  const std::unique_ptr<InputFile> file = InputFile::make_fs(path);
  expect_whole_library(*file);
  expect_marker(*file);
  try {
    open_library(file->path());
  } catch (...) {
    rethrow_at(cat("cannot load the plug-in ", file->name()));
  }
}

}  // namespace graft
