#include "graft/graph/module.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "graft/dnn/error.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

constexpr char anchor = 0;

// The path of the shared library that holds this code, or null if the program holds it.
const char* own_library() {
  Dl_info info;
  link_map* image = nullptr;
  dladdr1(&anchor, &info, reinterpret_cast<void**>(&image), RTLD_DL_LINKMAP);
  return image != nullptr && *image->l_name != '\0' ? image->l_name : nullptr;
}

fs::path own_folder() {
  const char* const library = own_library();
  std::error_code error;
  const fs::path file = fs::canonical(library != nullptr ? library : "/proc/self/exe", error);
  GRAFT_CHECK(!error, "cannot find the folder that graft runs from: ", error.message());
  return file.parent_path();
}

// Only places beside graft itself count, so an installation can move and the current folder never
// supplies code.
fs::path module_path(const Module& module) {
  const fs::path own = own_folder();
  for (fs::path folder = own; folder.has_relative_path(); folder = folder.parent_path()) {
    const bool is_build_root =
        folder.filename() == "bin" && folder.parent_path().parent_path().filename() == "bazel-out";
    if (is_build_root) return folder / module.package / module.file;
  }
  return (own.filename() == "bin" ? own.parent_path() / "lib" : own) / "graft" / module.file;
}

}  // namespace

void* load_module(const Module& module) {
  const fs::path path = module_path(module);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* function = handle != nullptr ? dlsym(handle, module.function) : nullptr;
  if (function == nullptr) {
    const char* cause = dlerror();
    fail<UnsupportedError>(module.purpose, " need the module ", quote(path.native()), " and ",
                           module.library, ": ", printable(cause != nullptr ? cause : ""));
  }
  return function;
}

void offer_symbols_to_libraries() {
  if (const char* library = own_library()) dlopen(library, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

}  // namespace graft
