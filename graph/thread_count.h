#pragma once

#include "graft/dnn/thread_pool.h"

namespace graft {

/// The threads that an option stands for, where 0 means all that the process may use.
inline int thread_count(int asked) {
  return std::min(asked > 0 ? asked : dnn::available_threads(), dnn::max_threads);
}

}  // namespace graft
