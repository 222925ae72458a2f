// Locks that a child process can take, whatever other threads were doing when it was forked.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace graft::dnn {

/// A `fork` waits until no other thread holds one. For short work that a child must not find half
/// done, such as the first use of a function's static. The holder must not call a user's code or
/// wait for the pool, since either may be waiting for the thread that forks. Barriers nest.
class ForkBarrier {
 public:
  ForkBarrier() { enter(); }
  ~ForkBarrier() { leave(); }
  ForkBarrier(const ForkBarrier&) = delete;
  ForkBarrier& operator=(const ForkBarrier&) = delete;

 private:
  friend class Mutex;

  static void enter();
  static void leave();
};

/// A mutex that is a `ForkBarrier` while it is held.
class Mutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

/// For long work that can be begun again, such as packing a weight. A `fork` does not wait for it,
/// and the child finds it free.
class WorkMutex {
 public:
  void lock();
  void unlock();

 private:
  // The generation of the holder's process, or 0.
  std::atomic<uint32_t> holder_ = 0;
};

}  // namespace graft::dnn
