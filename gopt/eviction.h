// Choosing which results to drop and compute again, so that few are alive at once.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace graft::gopt {

/// Steps in their order, and the values that pass between them.
struct Workload {
  struct Step {
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
    /// Its time, in any unit.
    double cost = 0;
    bool is_repeatable = true;
    /// Its outputs lie in the memory of its first input.
    bool is_view = false;
  };

  std::vector<Step> steps;
  /// For each value. One that no step makes is always there, and counts for nothing.
  std::vector<size_t> bytes;
};

/// The steps in an order in which some come again, so that the values alive stay within `limit`
/// bytes wherever dropping others can achieve that. A step reads the latest copy of each input.
/// Gives nothing if that would take more than `most_slowdown` times as long.
std::optional<std::vector<size_t>> order_within(const Workload& workload, size_t limit,
                                                double most_slowdown);

}  // namespace graft::gopt
