// Shared libraries that bring operators, ONNX converters and passes.
//
// A plug-in has no entry point: it includes "graft/graft.h", and registers from its static
// initializers as a program would. It takes graft's symbols from the program that loads it, or from
// the shared library that both link to.
#pragma once

#include <filesystem>

#if defined(_LIBCPP_VERSION)
#define GRAFT_STANDARD_LIBRARY "libc++"
#elif defined(_GLIBCXX_DEBUG)
#define GRAFT_STANDARD_LIBRARY "libstdc++ in debug mode"
#elif !_GLIBCXX_USE_CXX11_ABI
#define GRAFT_STANDARD_LIBRARY "libstdc++ with the old ABI"
#else
#define GRAFT_STANDARD_LIBRARY "libstdc++"
#endif

namespace graft {

/// Marks all code that is built on these headers. Raise the number with each release that changes
/// the layout of a public type or the meaning of an inline function.
[[gnu::used, gnu::visibility("default")]] inline constexpr char plugin_marker[] =
    "graft plug-in built for: interface 1, " GRAFT_STANDARD_LIBRARY;

/// Loads a plug-in for good; loading it again does nothing. `path` is a file, and no folders are
/// searched. A file that is not a plug-in for this graft throws `FileError` before any of its code
/// runs. If one of its registrations fails, none takes effect, and the error names the culprit.
void load_plugin(const std::filesystem::path& path);

}  // namespace graft

#undef GRAFT_STANDARD_LIBRARY
