#include "graft/graph/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "graft/dnn/kernel.h"
#include "graft/dnn/locks.h"
#include "graft/graph/memory.h"

namespace graft {
namespace {

// AddressSanitizer guards only what comes from the heap.
#ifdef __SANITIZE_ADDRESS__
constexpr bool maps_pages = false;
#else
constexpr bool maps_pages = true;
#endif

constexpr size_t smallest_mapped_bytes = size_t{256} << 10;
constexpr size_t chunk_bytes = 16 * huge_page_bytes;

size_t page_bytes() { return getpagesize(); }

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

struct Unmap {
  size_t bytes;
  // The bytes before this one have been moved away.
  size_t first = 0;

  void operator()(std::byte* start) const {
    if (bytes > first) munmap(start + first, bytes - first);
  }
};

// Untouched pages, from the boundary of a huge one.
std::shared_ptr<std::byte> map_pages(size_t bytes) {
  size_t space = bytes + huge_page_bytes;
  void* mapping = mmap(nullptr, space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) fail_to_allocate(bytes);
  auto* first = static_cast<std::byte*>(mapping);
  auto* start = static_cast<std::byte*>(std::align(huge_page_bytes, bytes, mapping, space));
  Unmap{static_cast<size_t>(start - first)}(first);
  Unmap{space - bytes}(start + bytes);
  return {start, Unmap{bytes}};
}

// Hands out the blocks of a chunk one after the other. A chunk goes with its last block.
class LastingPool {
 public:
  std::shared_ptr<std::byte> take(size_t bytes) {
    MemoryCharge charge(bytes);
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<std::byte> chunk = chunk_.lock();
    if (chunk == nullptr || bytes > chunk_bytes - used_) {
      // A small model should not pay for a whole huge page.
      const size_t small = chunk == nullptr ? huge_page_bytes : 0;
      chunk_ = chunk = map_pages(chunk_bytes);
      madvise(chunk.get() + small, chunk_bytes - small, MADV_HUGEPAGE);
      used_ = 0;
    }
    auto give_back = [chunk, bytes, charge = std::move(charge)](std::byte* block) {
      void* start = block;
      size_t size = bytes;
      if (std::align(page_bytes(), page_bytes(), start, size) != nullptr) {
        madvise(start, size / page_bytes() * page_bytes(), MADV_DONTNEED);
      }
    };
    return {chunk.get() + std::exchange(used_, used_ + dnn::align_up(bytes)), std::move(give_back)};
  }

 private:
  dnn::Mutex mutex_;
  std::weak_ptr<std::byte> chunk_;
  size_t used_ = 0;
};

constinit LastingPool lasting_pool;

}  // namespace

std::shared_ptr<std::byte> allocate_lasting(size_t bytes) {
  return maps_pages && bytes <= chunk_bytes / 2 ? lasting_pool.take(bytes) : allocate(bytes);
}

void GrowingBlock::grow_further(size_t bytes, bool keep) {
  check_available(bytes - charge_.bytes());
  if (bytes > bytes_) move_to_larger(bytes, keep);
  charge_.grow_to(bytes);
}

void GrowingBlock::move_to_larger(size_t bytes, bool keep) {
  // Shapes that creep upward should not come here every time. Untouched pages are free.
  if (bytes_ > 0) bytes += bytes / 4;
  const bool is_mapped = maps_pages && bytes >= smallest_mapped_bytes;
  if (is_mapped) {
    const bool ends_huge = bytes % huge_page_bytes >= huge_page_bytes / 2;
    bytes = round_up(bytes, ends_huge ? huge_page_bytes : page_bytes());
  }
  std::shared_ptr<std::byte> larger = is_mapped ? map_pages(bytes) : allocate_uncharged(bytes);
  if (is_mapped) madvise(larger.get(), bytes, MADV_HUGEPAGE);
  // Small pages would keep the rest of their huge page's range small too, so they stay behind.
  const size_t moved = is_mapped_ ? bytes_ / huge_page_bytes * huge_page_bytes : 0;
  if (moved > 0) {
    if (mremap(data(), moved, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, larger.get()) == MAP_FAILED) {
      // The target may be gone already, and be someone else's by now.
      std::get_deleter<Unmap>(larger)->first = bytes;
      fail_to_allocate(bytes);
    }
    std::get_deleter<Unmap>(data_)->first = moved;
  }
  if (keep && bytes_ > moved) std::memcpy(larger.get() + moved, data() + moved, bytes_ - moved);
  data_ = std::move(larger);
  bytes_ = bytes;
  is_mapped_ = is_mapped;
}

}  // namespace graft
