#pragma once

#include <cstdlib>
#include <filesystem>

namespace graft {

/// A model's folder in the data that the variable GRAFT_SHARED names. It may be absent.
inline std::filesystem::path shared_model(const char* name) {
  const char* const shared = std::getenv("GRAFT_SHARED");
  return std::filesystem::path(shared != nullptr ? shared : "GRAFT_SHARED") / "models" / name;
}

}  // namespace graft
