// For tests that read files of the project, which their build rule lists in a variable.
#pragma once

#include <cstdlib>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "graft/dnn/error.h"

namespace graft {

/// The paths in an environment variable. Throws if there are none.
inline std::vector<std::string> listed_files(const char* variable) {
  const char* value = std::getenv(variable);
  GRAFT_CHECK(value != nullptr && *value != 0, "expected a list of files in ", variable,
              "; run this test through ./dev test");
  std::istringstream words(value);
  return {std::istream_iterator<std::string>(words), {}};
}

}  // namespace graft
