#include "graft/graph/resource_limits.h"

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "graft/dnn/error.h"
#include "graft/graph/limit_checks.h"

namespace graft {

struct MemoryLimit::Account {
  explicit Account(size_t most) : limit(most) {}

  void take(size_t bytes) {
    size_t seen = used.load(std::memory_order_relaxed);
    do {
      if (bytes > limit - seen) {
        fail<OutOfMemoryError>("out of memory: ", bytes, " more bytes are needed, and ", seen,
                               " of the limit of ", limit, " are in use");
      }
    } while (!used.compare_exchange_weak(seen, seen + bytes, std::memory_order_relaxed));
  }

  const size_t limit;
  std::atomic<size_t> used = 0;
};

MemoryLimit::MemoryLimit(size_t bytes) : account_(std::make_shared<Account>(bytes)) {}
size_t MemoryLimit::bytes() const { return account_ != nullptr ? account_->limit : SIZE_MAX; }
size_t MemoryLimit::used() const { return account_ != nullptr ? account_->used.load() : 0; }

// The scopes of one thread.
struct ActiveLimits {
  bool can_be_stopped() const {
    for (const LimitScope* scope = innermost; scope != borrowed; scope = scope->outer_) {
      if (scope->limits_.deadline || scope->limits_.should_stop) return true;
    }
    return false;
  }

  void check_stop() const {
    for (const LimitScope* scope = innermost; scope != borrowed; scope = scope->outer_) {
      const auto& [memory, deadline, should_stop] = scope->limits_;
      if (scope->is_cancelled_ || (should_stop && should_stop())) {
        scope->is_cancelled_ = true;
        fail<CancelledError>("the caller has cancelled the work");
      }
      if (deadline && std::chrono::steady_clock::now() >= *deadline) {
        fail<DeadlineError>("the deadline has passed");
      }
    }
  }

  template <class Visit>
  void for_each_memory_limit(const Visit& visit) const {
    for (const LimitScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
      if (scope->limits_.memory.account_ != nullptr) visit(scope->limits_.memory);
    }
  }

  const LimitScope* innermost = nullptr;
  // From this one outward, they are another thread's.
  const LimitScope* borrowed = nullptr;
};

namespace {
thread_local constinit ActiveLimits active_limits;
}  // namespace

LimitScope::LimitScope(ResourceLimits limits)
    : limits_(std::move(limits)), outer_(std::exchange(active_limits.innermost, this)) {}

LimitScope::~LimitScope() { active_limits.innermost = outer_; }

const LimitScope* innermost_limits() { return active_limits.innermost; }

BorrowedLimits::BorrowedLimits(const LimitScope* callers)
    : own_(std::exchange(active_limits.innermost, callers)),
      outer_borrowed_(std::exchange(active_limits.borrowed, callers)) {}

BorrowedLimits::~BorrowedLimits() { active_limits = {own_, outer_borrowed_}; }

bool can_be_stopped() { return active_limits.can_be_stopped(); }
void check_stop() { active_limits.check_stop(); }

size_t tightest_memory_limit() {
  size_t tightest = SIZE_MAX;
  active_limits.for_each_memory_limit(
      [&](const MemoryLimit& limit) { tightest = std::min(tightest, limit.bytes()); });
  return tightest;
}

MemoryCharge& MemoryCharge::operator=(MemoryCharge&& other) noexcept {
  std::swap(shares_, other.shares_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

MemoryCharge::~MemoryCharge() {
  for (const Share& share : shares_) share.limit.account_->used -= share.bytes;
}

// There must be capacity for one more.
void MemoryCharge::add(Share share) {
  for (Share& held : shares_) {
    if (held.limit.account_ != share.limit.account_) continue;
    held.bytes += share.bytes;
    return;
  }
  shares_.push_back(std::move(share));
}

void MemoryCharge::grow_to(size_t bytes) {
  if (bytes <= bytes_) return;
  // It gives back what it has taken if a later limit refuses.
  MemoryCharge more;
  active_limits.for_each_memory_limit([&](const MemoryLimit& limit) {
    const auto is_same = [&](const Share& share) { return share.limit.account_ == limit.account_; };
    if (std::ranges::any_of(more.shares_, is_same)) return;
    Share& share = more.shares_.emplace_back(Share{limit});
    limit.account_->take(bytes - bytes_);
    share.bytes = bytes - bytes_;
  });
  shares_.reserve(shares_.size() + more.shares_.size());
  for (Share& share : std::exchange(more.shares_, {})) add(std::move(share));
  bytes_ = bytes;
}

}  // namespace graft
