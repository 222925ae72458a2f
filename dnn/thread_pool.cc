#include "graft/dnn/thread_pool.h"

#include <immintrin.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <exception>
#include <utility>

#include "graft/dnn/piece_scratch.h"
#include "graft/dnn/processor.h"

namespace graft::dnn {
namespace {

using Word = std::atomic<uint32_t>;

// Long enough to bridge the serial kernels between two parallel ones, short enough that an idle
// process soon uses no CPU.
constexpr std::chrono::microseconds spin_time{300};
// Most waits end within this many spins, which spares them the clock.
constexpr int spins_before_clock = 512;

thread_local bool inside_piece = false;
// What a `PieceScratch` on this thread may borrow, or null.
thread_local std::byte* spare_scratch = nullptr;
// What follows the part of it that is lent.
thread_local std::span<std::byte> scratch_guard;

size_t scratch_bytes() { return 8 * cache_sizes().l2; }

// Only the pages that are used take memory. Null if the system refuses.
std::byte* map_scratch() {
  void* memory = mmap(nullptr, scratch_bytes(), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, scratch_bytes(), MADV_NOHUGEPAGE);
  return static_cast<std::byte*>(memory);
}

// A worker serves every caller, but inherits the mask of the first, which a server may have pinned.
void use_processors_of_process() {
  cpu_set_t allowed;
  if (sched_getaffinity(getpid(), sizeof(allowed), &allowed) == 0) {
    sched_setaffinity(0, sizeof(allowed), &allowed);
  }
}

void futex(Word& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

// The state of a worker's lane, which the worker and the caller take turns to wait on: spinning
// briefly, and then sleeping.
class LaneState {
 public:
  enum Value : uint8_t { Idle, Offered, Running };

  // `others_core` is where the thread that is waited for ran last.
  void wait_for(Value wanted, const std::atomic<int>& others_core) {
    const auto has_come = [&](uint32_t seen) { return (seen & ~asleep) == wanted; };
    const auto spin = [&](int times) {
      for (; times > 0 && !has_come(word_.load(std::memory_order_acquire)); --times) _mm_pause();
      return times > 0;
    };
    if (spin(spins_before_clock)) return;
    const auto deadline = std::chrono::steady_clock::now() + spin_time;
    while (std::chrono::steady_clock::now() < deadline) {
      if (spin(64)) return;
      // On any other core, this would hand a time slice to a busy process at every kernel.
      if (others_core.load(std::memory_order_relaxed) == sched_getcpu()) sched_yield();
    }
    for (uint32_t seen = word_.load(); !has_come(seen); seen = word_.load()) {
      if (word_.compare_exchange_strong(seen, seen | asleep)) {
        futex(word_, FUTEX_WAIT_PRIVATE, seen | asleep);
      }
    }
  }

  void set(Value value) {
    if ((word_.exchange(value) & asleep) != 0) futex(word_, FUTEX_WAKE_PRIVATE, INT32_MAX);
  }

  // True for the one thread that ends an offer.
  bool claim(Value next) {
    uint32_t seen = word_.load(std::memory_order_relaxed);
    return seen == Offered && word_.compare_exchange_strong(seen, next);
  }

 private:
  static constexpr uint32_t asleep = 4;

  Word word_{Idle};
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
  bool try_run(Job job) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    job.lanes = grow(std::min(job.pieces, limit_));
    const int core = sched_getcpu();
    for (int lane = 1; lane < job.lanes; ++lane) {
      workers_[lane].job = job;
      workers_[lane].hint.store(job.function, std::memory_order_relaxed);
      workers_[lane].callers_core.store(core, std::memory_order_relaxed);
      workers_[lane].state.set(LaneState::Offered);
    }
    if (callers_scratch_ == nullptr) callers_scratch_ = map_scratch();
    spare_scratch = callers_scratch_;
    run_lane(job, 0);
    // A worker that is still asleep or descheduled would only delay us: take its lane back.
    for (int lane = 1; lane < job.lanes; ++lane) {
      if (workers_[lane].state.claim(LaneState::Idle)) run_lane(job, lane);
    }
    spare_scratch = nullptr;
    for (int lane = 1; lane < job.lanes; ++lane) {
      workers_[lane].state.wait_for(LaneState::Idle, workers_[lane].own_core);
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    failed_.store(false, std::memory_order_relaxed);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  // A cache line can take hundreds of nanoseconds from core to core, so a job goes there and back
  // in just one. Processors fetch lines in pairs.
  struct alignas(128) Worker {
    LaneState state;
    int lane = 0;
    Job job;
    // The job's function, which may be read before the lane is claimed.
    std::atomic<const void*> hint{nullptr};
    // Where each of the two ran last.
    std::atomic<int> callers_core{-1};
    std::atomic<int> own_core{-1};
    Pool* pool = nullptr;
    std::byte* scratch = nullptr;
  };

  // Starts workers until there are `lanes` lanes or the system refuses; returns how many to use.
  int grow(int lanes) {
    while (lanes_ < lanes) {
      workers_[lanes_].pool = this;
      workers_[lanes_].lane = lanes_;
      workers_[lanes_].scratch = map_scratch();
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
    use_processors_of_process();
    spare_scratch = worker.scratch;
    for (;;) {
      worker.state.wait_for(LaneState::Offered, worker.callers_core);
      // The function and what it captures lie close together on the caller's stack.
      const auto* near = static_cast<const char*>(worker.hint.load(std::memory_order_relaxed));
      for (int offset = -64; offset < 256; offset += 64) __builtin_prefetch(near + offset);
      if (!worker.state.claim(LaneState::Running)) continue;
      worker.own_core.store(sched_getcpu(), std::memory_order_relaxed);
      const Job job = worker.job;
      if (_mm_getcsr() != job.float_mode) _mm_setcsr(job.float_mode);
      pool.run_lane(job, worker.lane);
      worker.state.set(LaneState::Idle);
    }
  }

  void run_lane(const Job& job, int lane) {
    const PieceScope scope;
    try {
      for (int piece = lane; piece < job.pieces; piece += job.lanes) {
        job.call(job.function, piece);
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  std::array<Worker, max_threads> workers_;
  std::byte* callers_scratch_ = nullptr;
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
[[maybe_unused]] const int pool_fork_handler =
    pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });

Pool& pool() {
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

PieceScratch::PieceScratch(std::byte* workspace, int piece, size_t bytes)
    : data_(workspace + piece * bytes),
      is_lent_(spare_scratch != nullptr && bytes <= scratch_bytes()) {
  if (!is_lent_) return;
  data_ = std::exchange(spare_scratch, nullptr);
  // These macros do nothing without AddressSanitizer.
  scratch_guard = {data_ + bytes, std::min<size_t>(scratch_bytes() - bytes, 16384)};
  ASAN_POISON_MEMORY_REGION(scratch_guard.data(), scratch_guard.size());
}

PieceScratch::~PieceScratch() {
  if (!is_lent_) return;
  ASAN_UNPOISON_MEMORY_REGION(scratch_guard.data(), scratch_guard.size());
  spare_scratch = data_;
}

}  // namespace graft::dnn
