#include "graft/graph/memory.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdlib>

#include "graft/dnn/error.h"
#include "graft/dnn/kernel.h"

namespace graft {
namespace {

size_t machine_memory() {
  static const size_t bytes = [] {
    struct sysinfo info{};
    return sysinfo(&info) == 0 ? (info.totalram + info.totalswap) * info.mem_unit : SIZE_MAX / 2;
  }();
  return bytes;
}

}  // namespace

void check_available(size_t bytes) {
  // Linux would grant more than it has, and kill the process when the memory is touched.
  GRAFT_CHECK(bytes <= machine_memory(), "out of memory: ", bytes,
              " bytes are needed, and the machine has ", machine_memory());
}

std::shared_ptr<std::byte> allocate(size_t bytes) {
  check_available(bytes);
  const size_t alignment = bytes >= huge_page_bytes ? huge_page_bytes : dnn::memory_alignment;
  void* memory = nullptr;
  GRAFT_CHECK(posix_memalign(&memory, alignment, std::max<size_t>(bytes, 1)) == 0,
              "out of memory: cannot allocate ", bytes, " bytes");
  // Large tensors are streamed through on every run, which small pages pay for in TLB misses.
  if (bytes >= huge_page_bytes)
    madvise(memory, bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), [](std::byte* block) { std::free(block); }};
}

}  // namespace graft
