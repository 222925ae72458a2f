#include "graft/dnn/thread_pool.h"

#include <immintrin.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <exception>
#include <utility>

namespace graft::dnn {
namespace {

using Word = std::atomic<uint32_t>;

// Long enough to bridge the serial kernels between two parallel ones, short enough that an idle
// process soon uses no CPU.
constexpr std::chrono::microseconds spin_time{300};
// After this many spins a waiter also yields, in case it holds the core of the thread it waits for.
constexpr int spins_before_yield = 512;

thread_local bool inside_piece = false;

void futex(Word& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

// A word that one thread waits on, spinning briefly and then sleeping.
struct alignas(64) Signal {
  Word value{0};
  std::atomic<bool> sleeping{false};

  void wait_for(uint32_t wanted) {
    for (int spin = 0; spin < spins_before_yield; ++spin) {
      if (value.load(std::memory_order_acquire) == wanted) return;
      _mm_pause();
    }
    const auto deadline = std::chrono::steady_clock::now() + spin_time;
    while (std::chrono::steady_clock::now() < deadline) {
      for (int spin = 0; spin < 64; ++spin) {
        if (value.load(std::memory_order_acquire) == wanted) return;
        _mm_pause();
      }
      sched_yield();
    }
    sleeping.store(true);
    for (uint32_t seen = value.load(); seen != wanted; seen = value.load()) {
      futex(value, FUTEX_WAIT_PRIVATE, seen);
    }
    sleeping.store(false);
  }

  void wake() {
    if (sleeping.load()) futex(value, FUTEX_WAKE_PRIVATE, 1);
  }
};

class PieceScope {
 public:
  PieceScope() : outer_(std::exchange(inside_piece, true)) {}
  ~PieceScope() { inside_piece = outer_; }
  PieceScope(const PieceScope&) = delete;
  PieceScope& operator=(const PieceScope&) = delete;

 private:
  bool outer_;
};

struct Job {
  void (*call)(const void*, int) = nullptr;
  const void* function = nullptr;
  int pieces = 0;
  int lanes = 0;  // Lane k runs pieces k, k + lanes, ...; lane 0 is the caller.
  uint32_t float_mode = 0;
};

class Pool {
 public:
  // Runs the job, or returns false if another caller has the pool.
  bool try_run(const Job& job) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    job_ = job;
    job_.lanes = grow(std::min(job.pieces, limit_));
    unfinished_.value.store(job_.lanes - 1, std::memory_order_relaxed);
    for (int lane = 1; lane < job_.lanes; ++lane) {
      workers_[lane].offer.value.store(1);
      workers_[lane].offer.wake();
    }
    run_lane(0);
    // A worker that is still asleep or descheduled would only delay us: take its lane back.
    for (int lane = 1; lane < job_.lanes; ++lane) {
      if (claim(lane)) {
        run_lane(lane);
        unfinished_.value.fetch_sub(1);
      }
    }
    unfinished_.wait_for(0);
    const std::exception_ptr error = std::exchange(error_, nullptr);
    failed_.store(false, std::memory_order_relaxed);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  struct Worker {
    Signal offer;  // 1 while the lane is offered and unclaimed.
    Pool* pool = nullptr;
    int lane = 0;
  };

  // Starts workers until there are `lanes` lanes or the system refuses; returns how many to use.
  int grow(int lanes) {
    while (lanes_ < lanes) {
      workers_[lanes_].pool = this;
      workers_[lanes_].lane = lanes_;
      if (!start(workers_[lanes_])) return limit_ = lanes_;
      ++lanes_;
    }
    return lanes;
  }

  static bool start(Worker& worker) {
    // Workers inherit this mask, so the program's signals go to its own threads.
    sigset_t blocked;
    sigset_t saved;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    pthread_t thread{};
    const bool started = pthread_create(&thread, nullptr, serve, &worker) == 0;
    pthread_sigmask(SIG_SETMASK, &saved, nullptr);
    if (started) pthread_detach(thread);
    return started;
  }

  [[noreturn]] static void* serve(void* argument) {
    Worker& worker = *static_cast<Worker*>(argument);
    Pool& pool = *worker.pool;
    pthread_setname_np(pthread_self(), "graft-worker");
    for (;;) {
      worker.offer.wait_for(1);
      if (!pool.claim(worker.lane)) continue;
      if (_mm_getcsr() != pool.job_.float_mode) _mm_setcsr(pool.job_.float_mode);
      pool.run_lane(worker.lane);
      if (pool.unfinished_.value.fetch_sub(1) == 1) pool.unfinished_.wake();
    }
  }

  bool claim(int lane) {
    Word& offered = workers_[lane].offer.value;
    return offered.load(std::memory_order_relaxed) == 1 && offered.exchange(0) == 1;
  }

  void run_lane(int lane) {
    const PieceScope scope;
    try {
      for (int piece = lane; piece < job_.pieces; piece += job_.lanes) {
        job_.call(job_.function, piece);
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  std::array<Worker, max_threads> workers_;
  Signal unfinished_;
  Job job_;
  std::exception_ptr error_;
  // More lanes than processors would only take turns. Two keep the workers tested on any machine.
  int limit_ = std::max(available_threads(), 2);
  int lanes_ = 1;
  std::atomic<bool> busy_{false};
  std::atomic<bool> failed_{false};
};

// Never destroyed: workers may be waiting on it when the process exits. A forked child has none of
// the workers, so it starts a pool of its own.
std::atomic<Pool*> current_pool{nullptr};

Pool& pool() {
  static const int registered = pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });
  static_cast<void>(registered);
  Pool* existing = current_pool.load(std::memory_order_acquire);
  if (existing != nullptr) return *existing;
  auto* created = new Pool;
  if (current_pool.compare_exchange_strong(existing, created)) return *created;
  delete created;
  return *existing;
}

}  // namespace

bool in_parallel() { return inside_piece; }

void detail::run_pieces(int count, void (*call)(const void*, int), const void* function) {
  const Job job{.call = call, .function = function, .pieces = count, .float_mode = _mm_getcsr()};
  if (!inside_piece && pool().try_run(job)) return;
  const PieceScope scope;
  for (int piece = 0; piece < count; ++piece) call(function, piece);
}

KernelFloatMode::KernelFloatMode() : saved_(_mm_getcsr()) {
  _mm_setcsr(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
}

KernelFloatMode::~KernelFloatMode() { _mm_setcsr(saved_); }

}  // namespace graft::dnn
