#include "graft/dnn/processor.h"

#include <hwy/targets.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <sstream>

#include "graft/dnn/locks.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

constexpr std::array<int64_t, 4> highway_targets = {HWY_SSE2, HWY_SSE4, HWY_AVX2, HWY_AVX3};

std::vector<InstructionSet> instruction_sets_in(int64_t targets) {
  std::vector<InstructionSet> sets{InstructionSet::Sse2};
  for (size_t i = 1; i < highway_targets.size(); ++i) {
    if ((targets & highway_targets[i]) != 0) sets.push_back(static_cast<InstructionSet>(i));
  }
  return sets;
}

// Highway's targets as they were before any cap.
int64_t native_targets() {
  static const int64_t targets = hwy::SupportedTargets();
  return targets;
}

// Highway would ask the processor each time, which a virtual machine takes microseconds to answer.
std::atomic<InstructionSet>& instruction_set_in_use() {
  static std::atomic<InstructionSet> set = instruction_sets_in(native_targets()).back();
  return set;
}

void dispatch_to(int64_t targets) {
  instruction_set_in_use() = instruction_sets_in(targets).back();
  hwy::SetSupportedTargetsForTest(targets);
  hwy::GetChosenTarget().Update(targets);
}

size_t cache_size(int name, size_t usual) {
  const long size = sysconf(name);
  return size > 0 ? static_cast<size_t>(size) : usual;
}

// The limit of one cgroup folder, in either version's files. "max" and -1 mean none.
int folder_cpu_limit(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return 0;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, max_threads));
}

// Kernels ask for these as they run, where a fork must not find a static half made.
[[maybe_unused]] const bool is_processor_known =
    (cache_sizes(), has_separate_adders(), current_instruction_set(), true);

}  // namespace

std::vector<InstructionSet> supported_instruction_sets() {
  return instruction_sets_in(native_targets());
}

InstructionSet current_instruction_set() { return instruction_set_in_use(); }

InstructionSetCap::InstructionSetCap(InstructionSet cap) {
  // Newer targets have lower bits. AVX-512 includes its extensions, such as VNNI.
  const int64_t newer = highway_targets[static_cast<size_t>(cap)] - 1;
  dispatch_to(native_targets() & ~(cap == InstructionSet::Avx512 ? 0 : newer));
}

InstructionSetCap::~InstructionSetCap() { dispatch_to(native_targets()); }

const CacheSizes& cache_sizes() {
  static const CacheSizes sizes{cache_size(_SC_LEVEL1_DCACHE_SIZE, size_t{32} << 10),
                                cache_size(_SC_LEVEL2_CACHE_SIZE, size_t{512} << 10),
                                cache_size(_SC_LEVEL3_CACHE_SIZE, size_t{8} << 20)};
  return sizes;
}

bool has_separate_adders() {
  // Zen 1 and 2 have them too, but a multiply-add borrows an adder's register port there.
  static const bool has =
      (__builtin_cpu_init(), __builtin_cpu_is("amd")) && __builtin_cpu_supports("vaes");
  return has && current_instruction_set() >= InstructionSet::Avx2;
}

int cgroup_cpu_limit(std::string_view membership, const std::string& root) {
  int limit = 0;
  std::istringstream lines{std::string(membership)};
  for (std::string id, controllers, path; std::getline(lines, id, ':') &&
                                          std::getline(lines, controllers, ':') &&
                                          std::getline(lines, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    // A parent's limit binds too, and a container may see only the top of its own path.
    const std::string mount = controllers.empty() ? root : root + "/cpu";
    for (;; path.erase(path.rfind('/'))) {
      const int found = folder_cpu_limit(mount + path);
      if (found > 0) limit = limit > 0 ? std::min(limit, found) : found;
      if (path.find('/') == std::string::npos) break;
    }
  }
  return limit;
}

int available_threads() {
  const ForkBarrier barrier;
  static const int quota = [] {
    std::string membership;
    std::getline(std::ifstream("/proc/self/cgroup"), membership, '\0');
    return cgroup_cpu_limit(membership, "/sys/fs/cgroup");
  }();
  cpu_set_t allowed;
  const long processors = sched_getaffinity(getpid(), sizeof(allowed), &allowed) == 0
                              ? CPU_COUNT(&allowed)
                              : sysconf(_SC_NPROCESSORS_ONLN);
  return static_cast<int>(std::clamp<long>(processors, 1, quota > 0 ? quota : max_threads));
}

}  // namespace graft::dnn
