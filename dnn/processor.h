// What the processor offers: cores, instruction sets and caches.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace graft::dnn {

/// The instruction sets that our kernels are compiled for.
enum class InstructionSet : uint8_t { Sse2, Sse4, Avx2, Avx512 };

constexpr std::array<std::string_view, 4> enum_names(InstructionSet /*unused*/) {
  return {"SSE2", "SSE4", "AVX2", "AVX-512"};
}

/// Those that this processor runs, oldest first.
std::vector<InstructionSet> supported_instruction_sets();

/// The one that kernels are bound to now: the newest, unless capped.
InstructionSet current_instruction_set();

/// While it lives, our kernels are bound to nothing newer than `cap`. For tests: it affects the
/// whole process. oneDNN has its own cap, the variable ONEDNN_MAX_CPU_ISA, which it reads once.
class InstructionSetCap {
 public:
  explicit InstructionSetCap(InstructionSet cap);
  ~InstructionSetCap();
  InstructionSetCap(const InstructionSetCap&) = delete;
  InstructionSetCap& operator=(const InstructionSetCap&) = delete;
};

/// Data cache sizes in bytes, from which kernels derive their blocking. L1 and L2 are per core.
struct CacheSizes {
  size_t l1;
  size_t l2;
  size_t l3;
};

const CacheSizes& cache_sizes();

/// True if vector additions run on units of their own, at no cost to the multiply-adds beside them.
bool has_separate_adders();

/// The processors' worth of time, rounded up, that a process's cgroups allow, or 0 for no limit.
/// `membership` is the text of /proc/self/cgroup, and `root` is where cgroups are mounted.
int cgroup_cpu_limit(std::string_view membership, const std::string& root);

}  // namespace graft::dnn
