// Counting in whole units, and dividing ranges of indices into parts.
#pragma once

#include <cstdint>
#include <span>

namespace graft::dnn {

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

constexpr int64_t round_up(int64_t a, int64_t unit) { return divide_up(a, unit) * unit; }

/// The floats in a cache line.
inline constexpr int64_t line_floats = 16;

/// At least `floats`, in an odd number of cache lines, so that what lies this far apart falls into
/// different cache sets.
constexpr int64_t odd_lines(int64_t floats) {
  return (divide_up(floats, line_floats) | 1) * line_floats;
}

/// The indices [begin, end).
struct IndexRange {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
  /// The `index`th of `count` nearly equal parts.
  IndexRange part(int64_t index, int64_t count) const {
    return {begin + size() * index / count, begin + size() * (index + 1) / count};
  }
  /// Calls `function(block)` for the fewest nearly equal parts of at most `limit` indices.
  template <class Function>
  void for_each_block(int64_t limit, const Function& function) const {
    const int64_t count = divide_up(size(), limit);
    for (int64_t i = 0; i < count; ++i) function(part(i, count));
  }
};

/// The `index`th of `count` nearly equal parts.
inline std::span<const float> part_of(std::span<const float> floats, int64_t index, int64_t count) {
  const IndexRange part = IndexRange{0, std::ssize(floats)}.part(index, count);
  return floats.subspan(part.begin, part.size());
}

}  // namespace graft::dnn
