#include "graft/graph/algorithm_race.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "graft/dnn/error.h"
#include "graft/dnn/float_mode.h"
#include "graft/dnn/inline_packing.h"
#include "graft/dnn/processor.h"
#include "graft/dnn/thread_pool.h"
#include "graft/graph/memory.h"

namespace graft {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int least_rounds = 3;
constexpr int most_rounds = 30;
constexpr Seconds time_for_more_rounds{0.03};
// From the second round on, a candidate that takes this many times the best is not run again.
constexpr double hopeless = 2;
// Within this of the best, timings say little, and the usual choice stays.
constexpr double tie = 1.03;
constexpr size_t cache_line = 64;

// Zeroed memory that lives as long as this object. Zero is a valid index, too.
class Scratch {
 public:
  std::byte* take(size_t bytes) {
    std::byte* memory = blocks_.emplace_back(allocate(bytes)).get();
    std::memset(memory, 0, bytes);
    return memory;
  }

  // The element whose indices are all 0. Floats are not zero, which a kernel might skip.
  std::byte* tensor(const TensorLayout& layout) {
    int64_t before = 0;
    int64_t count = 1;
    for (int axis = 0; axis < layout.ndim; ++axis) {
      const int64_t reach = (layout[axis] - 1) * layout.stride[axis];
      before -= std::min<int64_t>(reach, 0);
      count += std::abs(reach);
    }
    std::byte* memory = take(count * size_of(layout.dtype));
    if (layout.dtype == DType::Float32) std::fill_n(reinterpret_cast<float*>(memory), count, 0.25F);
    return memory + before * size_of(layout.dtype);
  }

 private:
  std::vector<std::shared_ptr<std::byte>> blocks_;
};

struct Runner {
  std::string_view name;
  dnn::Kernel kernel;
  std::vector<const void*> inputs;
  std::byte* workspace = nullptr;
  std::byte* state = nullptr;
  Seconds best = Seconds::max();
};

class Race {
 public:
  Race(const dnn::Operation& operation, const dnn::Problem& problem)
      : operation_(operation), problem_(problem) {
    for (const TensorLayout& input : problem.inputs) inputs_.push_back(memory_.tensor(input));
    for (const TensorLayout& output : problem.outputs) outputs_.push_back(memory_.tensor(output));
    // Written once, or all its pages would be the same one.
    other_work_ = memory_.take(other_work_bytes_);
  }

  void enter(std::string_view name) {
    Runner runner{name, operation_.bind(problem_, {.preferred = {std::string(name)}}), inputs_};
    std::erase_if(runner.kernel.packings, [&](const dnn::Packing& packing) {
      if (!problem_.is_lasting(packing.input)) return false;
      std::byte* packed = memory_.take(packing.bytes);
      packing.pack(inputs_[packing.input], packed);
      runner.inputs[packing.input] = packed;
      return true;
    });
    runner.kernel = dnn::with_inline_packing(std::move(runner.kernel), inputs_.size());
    runner.workspace = memory_.take(runner.kernel.workspace_bytes);
    runner.state = memory_.take(runner.kernel.state_bytes);
    time(runner);
    runners_.push_back(std::move(runner));
  }

  // The candidates take turns, so that a slow spell of the machine hits them all.
  std::optional<std::string_view> winner() {
    if (runners_.empty()) return std::nullopt;
    const auto best = [&] { return std::ranges::min_element(runners_, {}, &Runner::best)->best; };
    const auto deadline = Clock::now() + time_for_more_rounds;
    for (int round = 1; round < most_rounds && runners_.size() > 1; ++round) {
      if (round >= least_rounds && Clock::now() > deadline) break;
      for (Runner& runner : runners_) time(runner);
      const Seconds limit = best() * hopeless;
      std::erase_if(runners_, [&](const Runner& runner) { return runner.best > limit; });
    }
    const Seconds limit = best() * tie;
    return std::ranges::find_if(runners_, [&](const Runner& r) { return r.best <= limit; })->name;
  }

 private:
  // In a network, other layers have pushed a kernel's weights out of the cores' own caches.
  void evict() const {
    dnn::parallel(problem_.threads, [&](int /*piece*/) {
      const volatile std::byte* memory = other_work_;
      for (size_t i = 0; i < other_work_bytes_; i += cache_line) {
        [[maybe_unused]] const std::byte read = memory[i];
      }
    });
  }

  void time(Runner& runner) const {
    evict();
    const Clock::time_point start = Clock::now();
    runner.kernel.run({runner.inputs.data(), outputs_.data(), runner.workspace, runner.state});
    runner.best = std::min<Seconds>(runner.best, Clock::now() - start);
  }

  const dnn::Operation& operation_;
  const dnn::Problem& problem_;
  Scratch memory_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  size_t other_work_bytes_ = 2 * dnn::cache_sizes().l2;
  std::byte* other_work_ = nullptr;
  std::vector<Runner> runners_;
};

}  // namespace

std::string_view race_algorithms(const dnn::Operation& operation, const dnn::Problem& problem,
                                 std::span<const std::string_view> candidates) {
  const dnn::KernelFloatMode float_mode;
  Race race(operation, problem);
  for (const std::string_view name : candidates) {
    try {
      race.enter(name);
    } catch (const AbortedError&) {
      throw;
    } catch (const Error&) {
      continue;
    }
  }
  return race.winner().value_or(candidates.front());
}

}  // namespace graft
