#include "graft/dnn/machine_limits.h"

#include <chrono>
#include <cmath>
#include <numeric>

#include "graft/dnn/kernel.h"
#include "graft/dnn/processor.h"
#include "graft/dnn/simd/peak.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// Billions a second of whatever `work(piece)` counts. Disturbances only slow it, so the best of
// several tries is the truest.
template <class Work>
double best_rate(int threads, const Work& work) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(25);
  std::vector<double> counts(threads);
  double best = 0;
  for (int tries = 0; tries < 3 || Clock::now() < deadline; ++tries) {
    const Clock::time_point start = Clock::now();
    parallel(threads, [&](int piece) { counts[piece] = work(piece); });
    const std::chrono::duration<double, std::nano> taken = Clock::now() - start;
    best = std::max(best, std::reduce(counts.begin(), counts.end()) / taken.count());
  }
  return best;
}

double reading_rate(const simd::PeakKernels& kernels, int threads, size_t bytes) {
  constexpr double least_bytes_in_a_try = 1 << 23;
  constexpr size_t line = memory_alignment / sizeof(int32_t);
  const size_t share = std::max<size_t>(bytes / memory_alignment / threads, line) * line;
  // Pages that nobody has written would all be the same page.
  const std::vector<int32_t> values(share * threads + line, 1);
  const auto address = reinterpret_cast<uintptr_t>(values.data());
  const size_t skipped = (align_up(address) - address) / sizeof(int32_t);
  const int32_t* aligned = values.data() + skipped;
  return best_rate(threads, [&](int piece) {
    double done = 0;
    while (done < least_bytes_in_a_try) done += kernels.read({aligned + piece * share, share});
    return done;
  });
}

}  // namespace

double MachineLimits::reading_ms(double bytes, double working_set) const {
  for (const Level& level : levels) {
    if (working_set <= level.bytes) return bytes / level.gigabytes_per_second / 1e6;
  }
  return 0;
}

MachineLimits measure_machine_limits(int threads) {
  constexpr int64_t rounds = 50000;
  constexpr size_t most_bytes = size_t{1} << 29;
  const simd::PeakKernels kernels = simd::peak_kernels();
  const InstructionSet set = current_instruction_set();
  const size_t l2 = cache_sizes().l2 * threads;
  const size_t l3 = std::max(cache_sizes().l3, l2);
  // A machine may share its L3 with others, so that is measured far below its size.
  const size_t within_l3 = std::min(8 * l2, l3 / 2);
  return {enum_names(set)[static_cast<size_t>(set)],
          best_rate(threads, [&](int) { return kernels.float_arithmetic(rounds); }),
          best_rate(threads, [&](int) { return kernels.int8_arithmetic(rounds); }),
          {{"L2", static_cast<double>(l2), reading_rate(kernels, threads, l2 / 2)},
           {"L3", static_cast<double>(l3), reading_rate(kernels, threads, within_l3)},
           {"memory", INFINITY, reading_rate(kernels, threads, std::min(4 * l3, most_bytes))}}};
}

}  // namespace graft::dnn
