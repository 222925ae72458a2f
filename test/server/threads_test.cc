// Threads that share a model. CI runs these under ThreadSanitizer too.
#include <gtest/gtest.h>
#include <malloc.h>

#include <atomic>
#include <random>

#include "graft/graph/pass.h"
#include "graft/graph/resource_limits.h"
#include "graft/opr/add_update.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/serialization/graft_file.h"
#include "graft/test/scratch_folder.h"
#include "graft/test/server/served_network.h"
#include "test/server/all_threads.h"

// Null without a sanitizer.
extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();  // NOLINT

namespace graft::server {
namespace {

int64_t heap_bytes() {
  if (__sanitizer_get_current_allocated_bytes != nullptr) {
    return static_cast<int64_t>(__sanitizer_get_current_allocated_bytes());
  }
  const struct mallinfo heap = mallinfo();
  return int64_t{heap.uordblks} + heap.hblkhd;
}

// What each request gives on a model that nobody else uses.
class Answers {
 public:
  explicit Answers(const Network& network, int threads) {
    Context context(Executable::make(network, {.threads = threads}));
    for (int i = 0; i < nr_shapes; ++i) {
      outputs_.push_back(answer(context, inputs_.emplace_back(request(i))));
    }
  }

  bool are_given_by(Context& context, int number) const {
    return answer(context, inputs_[number]).identical_to(outputs_[number]);
  }

 private:
  std::vector<HostTensorND> inputs_;
  std::vector<HostTensorND> outputs_;
};

TEST(SharedModel, GivesTheSameBitsAsAloneInFlatMemory) {
  constexpr int64_t cache_bytes = 256 << 10;
  const std::array alone = {Answers(served_network(), 1), Answers(served_network(), 2)};
  const auto executable = Executable::make(served_network(), {.plan_cache_bytes = cache_bytes});
  std::vector<Context> contexts;
  for (int i = 0; i < nr_threads; ++i) contexts.emplace_back(executable).set_threads(1 + i % 2);
  const MemoryLimit counted(size_t{1} << 30);
  std::atomic<int> nr_wrong = 0;
  const auto serve = [&](int runs) {
    on_all_threads([&](int thread) {
      const LimitScope scope({.memory = counted});
      std::minstd_rand random(runs + thread);
      for (int i = 0; i < runs / nr_threads; ++i) {
        // Most requests are small, which keeps the test quick and the cache's lock busy.
        const int number =
            i < nr_shapes ? i : static_cast<int>(random() % (i % 32 ? 4 : nr_shapes));
        nr_wrong += !alone[thread % 2].are_given_by(contexts[thread], number);
      }
    });
  };
  serve(1000);
  const int64_t heap = heap_bytes();
  const size_t held = counted.used();
  const size_t plans = executable->nr_plans_made();
  serve(100000);

  EXPECT_EQ(nr_wrong, 0);
  EXPECT_GT(executable->nr_plans_made(), plans + 100) << "plans should be evicted and made again";
  EXPECT_LE(executable->plan_cache_bytes(), cache_bytes);
  EXPECT_LE(heap_bytes(), heap + cache_bytes);
  EXPECT_LE(counted.used(), held + cache_bytes);
}

TEST(SharedModel, IsLoadedCompiledAndTrimmedWhileOthersRunAndRegister) {
  const ScratchFolder folder;
  serialization::save_graft(served_network(), folder / "model.graft");
  const Network shared = serialization::load_graft(folder / "model.graft");
  const Answers alone(served_network(), 2);
  const auto executable = Executable::make(shared, {.threads = 2});
  on_all_threads([&](int thread) {
    static std::atomic<int> nr_passes = 0;
    register_pass({.name = cat("idle_", nr_passes++), .run = [](Network&, const auto&) {}});
    const Network network =
        thread % 2 == 0 ? shared : serialization::load_graft(folder / "model.graft");
    Context own(Executable::make(network, {.threads = 2}));
    Context common(executable);
    for (int number = thread; number < nr_shapes; number += 4) {
      EXPECT_TRUE(alone.are_given_by(own, number));
      EXPECT_TRUE(alone.are_given_by(common, number));
      if (thread == 0) common.trim();
      if (thread == 1) serialization::save_graft(network, folder / "model.graft");
    }
  });
}

TEST(SharedModel, AgreesOnFastRunsChoices) {
  const ScratchFolder folder;
  const CompileOptions options{.threads = 1, .fast_run = true, .fast_run_cache = folder / "cache"};
  const auto executable = Executable::make(served_network(), options);
  std::vector<HostTensorND> results(nr_threads);
  on_all_threads([&](int thread) {
    Context context(executable);
    results[thread] = answer(context, request(4));
  });
  Context later(Executable::make(served_network(), options));
  for (const HostTensorND& y : results) EXPECT_TRUE(y.identical_to(answer(later, request(4))));
}

TEST(SharedModel, FollowsAParameterThatChangesBetweenRuns) {
  const Network network = served_network();
  const auto executable = Executable::make(network, {.threads = 2});
  std::vector<Context> contexts;
  for (int i = 0; i < nr_threads; ++i) contexts.emplace_back(executable);
  for (int version = 0; version < 3; ++version) {
    const Network twin = served_network();
    for (const Network* each : {&network, &twin})
      parameter_of(*each).assign(noise({24, 24}, version));
    const Answers alone(twin, 2);
    on_all_threads([&](int thread) { EXPECT_TRUE(alone.are_given_by(contexts[thread], thread)); });
  }
}

TEST(SharedConstants, ServeThreadsThatEachUpdateAParameter) {
  ComputingGraph graph;
  const SymbolVar ones = opr::ImmutableTensor::make(graph, HostTensorND::full({64, 64}, 1));
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, {64, 64}});
  std::vector<Network> steps;
  for (int i = 0; i < nr_threads; ++i) {
    const SymbolVar sum = opr::SharedDeviceTensor::make(graph, HostTensorND::zeros({64, 64}));
    steps.push_back(Network::of({opr::AddUpdate::make(sum, opr::MatrixMul::make(x, ones))}));
  }
  on_all_threads([&](int thread) {
    Context context(Executable::make(steps[thread], {.threads = 2}));
    for (int step = 1; step <= 10; ++step) {
      EXPECT_EQ(answer(context, HostTensorND::full({64, 64}, thread)).ptr<float>()[99],
                64 * thread * step);
    }
  });
}

}  // namespace
}  // namespace graft::server
