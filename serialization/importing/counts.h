// These throw `FileError` when a count passes its limit in "graft/serialization/limits.h".
#pragma once

#include "graft/dnn/error.h"
#include "graft/serialization/limits.h"

namespace graft::serialization {

inline void check_node_count(size_t count) {
  if (count > max_nodes) fail<FileError>("it has more than ", max_nodes, " nodes");
}

inline void check_attribute_count(size_t count) {
  if (count > max_attributes)
    fail<FileError>("a node has more than ", max_attributes, " attributes");
}

inline void check_nesting(int depth) {
  if (depth > max_nesting)
    fail<FileError>("its graphs are nested more than ", max_nesting, " deep");
}

}  // namespace graft::serialization
