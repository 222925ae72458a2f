// How fast this machine can compute and read at best.
#pragma once

#include <string_view>
#include <vector>

namespace graft::dnn {

/// The peak rates of arithmetic and of reading.
struct MachineLimits {
  /// A cache, or the memory.
  struct Level {
    std::string_view name;
    /// What it holds for all the threads together. Infinite for the memory.
    double bytes = 0;
    double gigabytes_per_second = 0;
  };

  std::string_view instruction_set;
  /// With a multiply-add as two.
  double gflops_per_second = 0;
  double int8_gops_per_second = 0;
  /// The smallest first.
  std::vector<Level> levels;

  /// The time to read `bytes` from the smallest level that holds `working_set` bytes.
  double reading_ms(double bytes, double working_set) const;
};

/// Measures them for `threads` that work side by side, which takes some tenths of a second.
MachineLimits measure_machine_limits(int threads);

}  // namespace graft::dnn
