// Shared libraries that bring operators, ONNX converters and passes.
//
// A plug-in has no entry point: it includes "graft/graft.h", and registers from its static
// initializers as a program would. It takes graft's symbols from the program that loads it, or from
// the shared library that both link to.
#pragma once

#include <filesystem>

#include "graft/graph/operator.h"
#include "graft/graph/pass.h"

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
namespace detail {

// Raise the number with each release that changes the layout of a public type or the meaning of an
// inline function. The sizes catch most such changes between releases.
constexpr std::array<char, 96> make_plugin_marker() {
  constexpr std::string_view words =
      "graft plug-in built for: interface 1, " GRAFT_STANDARD_LIBRARY ", layout ";
  size_t digest = 0;
  for (const size_t size :
       {sizeof(HostTensorND), sizeof(VarNode), sizeof(OperatorNode), sizeof(ComputingGraph),
        sizeof(Network), sizeof(CompileOptions), sizeof(Pass), sizeof(Signature), sizeof(Traits),
        sizeof(Attribute), sizeof(dnn::Problem), sizeof(dnn::Kernel), sizeof(dnn::KernelArgs)}) {
    digest = (digest * 1009 + size) % 999983;
  }
  std::array<char, 96> text{};
  words.copy(text.data(), words.size());
  for (size_t i = 0; i < 6; ++i, digest /= 10)
    text[words.size() + i] = static_cast<char>('0' + digest % 10);
  return text;
}

/// Marks all code that is built on these headers.
[[gnu::used, gnu::visibility("default")]] inline constexpr std::array plugin_marker =
    make_plugin_marker();

}  // namespace detail

/// Loads a plug-in for good; loading it again does nothing. `path` is a file, and no folders are
/// searched. A file that is not a plug-in for this graft throws `FileError` before any of its code
/// runs. If one of its registrations fails, none takes effect, and the error names the culprit.
void load_plugin(const std::filesystem::path& path);

}  // namespace graft

#undef GRAFT_STANDARD_LIBRARY
