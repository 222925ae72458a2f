#include "graft/graph/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdlib>

#include "graft/dnn/error.h"
#include "graft/dnn/kernel.h"
#include "graft/graph/limit_checks.h"

namespace graft {
namespace {

void check_machine_has(size_t bytes) {
  // Asking takes a system call, and no machine lacks this much.
  if (bytes <= huge_page_bytes * 16) return;
  struct sysinfo info{};
  const size_t total =
      sysinfo(&info) == 0 ? (info.totalram + info.totalswap) * info.mem_unit : SIZE_MAX / 2;
  // Linux would grant more than it has, and kill the process when the memory is touched.
  if (bytes > total) {
    fail<OutOfMemoryError>("out of memory: ", bytes, " bytes are needed, and the machine has ",
                           total);
  }
  rlimit space{};
  if (getrlimit(RLIMIT_AS, &space) == 0 && bytes > space.rlim_cur) {
    fail<OutOfMemoryError>("out of memory: ", bytes, " bytes are needed, and the process may map ",
                           space.rlim_cur);
  }
}

std::shared_ptr<std::byte> allocate_with(MemoryCharge charge, size_t bytes) {
  check_machine_has(bytes);
  const size_t alignment = bytes >= huge_page_bytes ? huge_page_bytes : dnn::memory_alignment;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, std::max<size_t>(bytes, 1)) != 0) fail_to_allocate(bytes);
  // Large tensors are streamed through on every run, which small pages pay for in TLB misses.
  if (bytes >= huge_page_bytes) {
    madvise(memory, bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
  }
  return {static_cast<std::byte*>(memory),
          [charge = std::move(charge)](std::byte* block) { std::free(block); }};
}

}  // namespace

void check_available(size_t bytes) {
  check_machine_has(bytes);
  const MemoryCharge trial(bytes);
}

std::shared_ptr<std::byte> allocate(size_t bytes) {
  return allocate_with(MemoryCharge(bytes), bytes);
}

std::shared_ptr<std::byte> allocate_uncharged(size_t bytes) { return allocate_with({}, bytes); }

void fail_to_allocate(size_t bytes) {
  fail<OutOfMemoryError>("out of memory: cannot allocate ", bytes, " bytes");
}

}  // namespace graft
