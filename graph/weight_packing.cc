#include "graft/graph/weight_packing.h"

#include <malloc.h>

#include <algorithm>

#include "graft/dnn/thread_pool.h"
#include "graft/graph/evaluate.h"

namespace graft {

// Weights differ widely in size, so each thread takes the next one as it becomes free.
void pack_in_parallel(size_t count, int threads, const std::function<void(size_t)>& pack) {
  std::atomic<size_t> next = 0;
  const LimitScope* limits = innermost_limits();
  dnn::parallel(static_cast<int>(std::min<size_t>(threads, count)), [&](int /*piece*/) {
    const BorrowedLimits borrowed(limits);
    for (size_t i = next++; i < count; i = next++) pack(i);
  });
}

void pack_constants(const Segment& segment, int threads) {
  if (segment.are_constants_packed.load(std::memory_order_acquire)) return;
  std::vector<const Segment::ConstantPacking*> unfilled;
  for (const auto& entry : segment.constant_packings) {
    if (!entry.packed->is_filled()) unfilled.push_back(&entry);
  }
  // The largest sources are in memory while little else is, and the threads finish together.
  std::ranges::stable_sort(unfilled, std::greater(),
                           [](const auto* entry) { return entry->weight->layout().bytes(); });
  const auto fill = [](const Segment::ConstantPacking* entry) {
    try {
      entry->packed->fill(entry->packing, entry->weight->value());
    } catch (...) {
      rethrow_naming(*entry->node);
    }
  };
  // One that outweighs half a thread's share is packed alone, by all the threads.
  size_t bytes = 0;
  for (const auto* entry : unfilled) bytes += entry->packing.bytes;
  std::span rest(unfilled);
  for (; !rest.empty() && rest[0]->packing.bytes * 2 * threads > bytes; rest = rest.subspan(1)) {
    check_stop();
    fill(rest[0]);
  }
  pack_in_parallel(rest.size(), threads, [&](size_t i) { fill(rest[i]); });
  // The passes and the sources have left megabytes free on the heap, and the arena comes next.
  constexpr size_t large_model_bytes = size_t{4} << 20;
  if (bytes >= large_model_bytes) malloc_trim(0);
  segment.are_constants_packed.store(true, std::memory_order_release);
}

}  // namespace graft
