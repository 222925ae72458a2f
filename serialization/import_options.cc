#include "graft/serialization/import_options.h"

#include <cstdio>

namespace graft::serialization {

void print_warning(const std::string& message) {
  std::fprintf(stderr, "warning: %s\n", message.c_str());
}

}  // namespace graft::serialization
