// The process's one thread pool, which serves our kernels and oneDNN's.
//
// Work is split by the configured thread count, never by what the pool has free, so the same inputs
// and thread count give the same bits.
#pragma once

#include <algorithm>
#include <cstdint>

namespace graft::dnn {

/// The most threads that a context may be configured with.
inline constexpr int max_threads = 256;

/// The processors that this process may use, by its affinity mask and its cgroup quota.
int available_threads();

/// Internal. True on a thread that is running a piece of `parallel`.
bool in_parallel();

namespace detail {
void run_pieces(int count, void (*call)(const void* function, int piece), const void* function);
}  // namespace detail

/// Calls `function(piece)` for each piece in [0, count), side by side, and returns when all have.
/// Piece i normally runs on the same thread each time, which keeps its data in that core's cache.
/// Pieces must not wait for each other: a caller that finds the pool busy runs them all in turn.
/// The first exception is rethrown. Allocates nothing once the workers exist.
template <class Function>
void parallel(int count, const Function& function) {
  if (count == 1) {
    function(0);
  } else if (count > 1) {
    const auto call = [](const void* f, int piece) { (*static_cast<const Function*>(f))(piece); };
    detail::run_pieces(count, call, &function);
  }
}

/// How many of `threads` to use for `work` simple operations, such as one float added or copied.
/// Small kernels stay on the calling thread, where handing over would cost more than it saves.
constexpr int threads_for(int threads, int64_t work) {
  constexpr int64_t work_per_thread = 16384;
  return static_cast<int>(std::clamp<int64_t>(work / work_per_thread, 1, threads));
}

/// Splits [0, size) into at most `threads` even ranges and calls `function(begin, end, piece)`.
template <class Function>
void parallel_ranges(int threads, int64_t size, const Function& function) {
  const int count = static_cast<int>(std::min<int64_t>(threads, size));
  parallel(count,
           [&](int piece) { function(size * piece / count, size * (piece + 1) / count, piece); });
}

}  // namespace graft::dnn
