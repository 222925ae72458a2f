#include "graft/graph/plan_cache.h"

namespace graft {

std::shared_ptr<const Segment> PlanCache::find(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->segment;
}

std::shared_ptr<const Segment> PlanCache::add(std::string_view key,
                                              std::shared_ptr<const Segment> segment) {
  // Declared before the lock, so that evicted segments are destroyed after it is released.
  std::list<Entry> spare{{std::string(key), segment}};
  // Plans that may never be used again must not take the memory that runs need.
  const size_t budget = std::min(budget_, tightest_memory_limit() / 8);
  const std::scoped_lock lock(mutex_);
  if (spare.front().bytes() > budget) return segment;
  const auto [entry, is_new] = by_key_.try_emplace(spare.front().key, spare.begin());
  if (!is_new) return entry->second->segment;
  bytes_ += spare.front().bytes();
  entries_.splice(entries_.begin(), spare);
  while (bytes_ > budget) {
    bytes_ -= entries_.back().bytes();
    by_key_.erase(entries_.back().key);
    spare.splice(spare.end(), entries_, std::prev(entries_.end()));
  }
  return segment;
}

void PlanCache::clear() {
  // A segment may hold a user's kernel, whose destructor must not run under the lock.
  std::list<Entry> dropped;
  const std::scoped_lock lock(mutex_);
  by_key_.clear();
  dropped.swap(entries_);
  bytes_ = 0;
}

size_t PlanCache::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

}  // namespace graft
