#pragma once

#include <list>
#include <string>
#include <unordered_map>

#include "graft/dnn/locks.h"
#include "graft/graph/plan.h"

namespace graft {

/// The most recently used segments, within a budget of bytes. Safe from several threads.
class PlanCache {
 public:
  explicit PlanCache(size_t budget) : budget_(budget) {}

  /// Null if there is none.
  std::shared_ptr<const Segment> find(std::string_view key);
  /// Returns the segment that another thread has added for `key` meanwhile, or else `segment`.
  std::shared_ptr<const Segment> add(std::string_view key, std::shared_ptr<const Segment> segment);
  void clear();
  size_t bytes() const;

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const Segment> segment;

    size_t bytes() const { return sizeof(Entry) + key.size() + segment->held_bytes; }
  };

  mutable dnn::Mutex mutex_;
  size_t budget_;
  size_t bytes_ = 0;
  // The most recently used first.
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key_;
};

}  // namespace graft
