#include "graft/graph/warning.h"

#include <cstdio>

namespace graft {

void print_warning(const std::string& message) {
  std::fprintf(stderr, "warning: %s\n", message.c_str());
}

}  // namespace graft
