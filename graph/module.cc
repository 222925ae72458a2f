#include "graft/graph/module.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "graft/dnn/error.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

constexpr char anchor = 0;

// The folder of the shared library or the program that holds this code.
fs::path own_folder() {
  Dl_info info;
  link_map* image = nullptr;
  dladdr1(&anchor, &info, reinterpret_cast<void**>(&image), RTLD_DL_LINKMAP);
  const bool is_library = image != nullptr && *image->l_name != '\0';
  std::error_code error;
  const fs::path file = fs::canonical(is_library ? image->l_name : "/proc/self/exe", error);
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

}  // namespace graft
