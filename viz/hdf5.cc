#include "graft/viz/hdf5.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "graft/dnn/error.h"
#include "graft/viz/hdf5_module.h"

namespace graft::viz {
namespace {

namespace fs = std::filesystem;

constexpr const char* module_name = "libgraft_hdf5.so";

// The folder of the shared library or the program that holds this code.
fs::path own_folder() {
  Dl_info info;
  link_map* image = nullptr;
  dladdr1(module_name, &info, reinterpret_cast<void**>(&image), RTLD_DL_LINKMAP);
  const bool is_library = image != nullptr && *image->l_name != '\0';
  std::error_code error;
  const fs::path file = fs::canonical(is_library ? image->l_name : "/proc/self/exe", error);
  GRAFT_CHECK(!error, "cannot find the folder that graft runs from: ", error.message());
  return file.parent_path();
}

// Only places beside graft itself count, so an installation can move and the current folder never
// supplies code.
fs::path module_path() {
  const fs::path own = own_folder();
  for (fs::path folder = own; folder.has_relative_path(); folder = folder.parent_path()) {
    const bool is_build_root =
        folder.filename() == "bin" && folder.parent_path().parent_path().filename() == "bazel-out";
    if (is_build_root) return folder / "viz" / module_name;
  }
  return (own.filename() == "bin" ? own.parent_path() / "lib" : own) / "graft" / module_name;
}

auto load_module() {
  const fs::path path = module_path();
  // It is never closed, since its plotters may live to the program's end.
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module != nullptr ? dlsym(module, "graft_make_hdf5_plotter") : nullptr;
  if (entry == nullptr) {
    const char* cause = dlerror();
    fail<UnsupportedError>("HDF5 pictures need the module ", quote(path.native()),
                           " and the HDF5 library: ", printable(cause != nullptr ? cause : ""));
  }
  return reinterpret_cast<decltype(&graft_make_hdf5_plotter)>(entry);
}

}  // namespace

std::unique_ptr<Plotter> make_hdf5_plotter() {
  static const auto make = load_module();
  std::unique_ptr<Plotter> plotter;
  make(plotter);
  return plotter;
}

}  // namespace graft::viz
