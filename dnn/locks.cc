#include "graft/dnn/locks.h"

#include <pthread.h>

namespace graft::dnn {
namespace {

// Barriers read it and a fork writes it. A stream of readers must not keep the writer out.
constexpr pthread_rwlock_t open_fork_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t fork_gate = open_fork_gate;
thread_local int barriers_held = 0;
// One more in a child than in its parent.
uint32_t process_generation = 1;

// The thread counts as holding a barrier, so that other libraries' fork handlers may call graft.
void before_fork() {
  if (barriers_held++ == 0) pthread_rwlock_wrlock(&fork_gate);
}

void after_fork_in_parent() {
  if (--barriers_held == 0) pthread_rwlock_unlock(&fork_gate);
}

// The gate still counts the parent's threads that were waiting at it.
void after_fork_in_child() {
  ++process_generation;
  after_fork_in_parent();
  fork_gate = open_fork_gate;
  if (barriers_held > 0) pthread_rwlock_rdlock(&fork_gate);
}

[[maybe_unused]] const int fork_gate_handlers =
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);

}  // namespace

void ForkBarrier::enter() {
  if (barriers_held++ == 0) pthread_rwlock_rdlock(&fork_gate);
}

void ForkBarrier::leave() {
  if (--barriers_held == 0) pthread_rwlock_unlock(&fork_gate);
}

void Mutex::lock() {
  ForkBarrier::enter();
  mutex_.lock();
}

void Mutex::unlock() {
  mutex_.unlock();
  ForkBarrier::leave();
}

void WorkMutex::lock() {
  while (holder_.exchange(process_generation) == process_generation) {
    holder_.wait(process_generation);
  }
}

void WorkMutex::unlock() {
  holder_ = 0;
  holder_.notify_all();
}

}  // namespace graft::dnn
