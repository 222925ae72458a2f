#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "graft/graph/resource_limits.h"
#include "graft/opr/add_update.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/serialization/graft_file.h"
#include "graft/test/server/served_network.h"

namespace graft::server {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

// Says stop at its `count`th call, and only then.
std::function<bool()> stop_at(int count) {
  return [count]() mutable { return --count == 0; };
}

HostTensorND answer_alone(const HostTensorND& input) {
  Context context(Executable::make(served_network()));
  return answer(context, input);
}

// Saves a network, and loads it each time it is called.
std::function<Network()> loader_of(const Network& network) {
  std::vector<uint8_t> bytes;
  serialization::save_graft(network, *serialization::OutputFile::make_vector_proxy(&bytes));
  return [bytes] {
    return serialization::load_graft(
        *serialization::InputFile::make_mem_proxy(bytes.data(), bytes.size()));
  };
}

void expect_usable(Context& endless) {
  EXPECT_EQ(answer(endless, HostTensorND::full({1024}, -3)).ptr<float>()[7], -3);
}

TEST(Deadline, EndsAnEndlessLoop) {
  Context context(Executable::make(endless_network(false)));
  {
    const LimitScope scope({.deadline = steady_clock::now() + 20ms});
    const LimitScope laxer({.deadline = steady_clock::now() + 1h});
    EXPECT_THROW(answer(context, HostTensorND::zeros({1024})), DeadlineError);
  }
  expect_usable(context);
}

TEST(Cancel, FromAnotherThreadEndsAnEndlessLoop) {
  Context context(Executable::make(endless_network(false)));
  std::atomic<int> nr_checks = 0;
  std::jthread runner([&](const std::stop_token& token) {
    const LimitScope scope({.should_stop = [&] { return ++nr_checks, token.stop_requested(); }});
    EXPECT_THROW(answer(context, HostTensorND::zeros({1024})), CancelledError);
  });
  while (nr_checks < 1000) std::this_thread::yield();
  runner.request_stop();
  runner.join();
  expect_usable(context);
}

TEST(Cancel, AtEveryCheckOfAFirstRunLeavesTheContextUsable) {
  const HostTensorND input = request(1);
  const HostTensorND expected = answer_alone(input);
  const auto executable = Executable::make(served_network());
  int count = 1;
  for (;; ++count) {
    Context context(executable);
    context.trim();
    try {
      const LimitScope scope({.should_stop = stop_at(count)});
      answer(context, input);
      break;
    } catch (const CancelledError&) {
      ASSERT_TRUE(answer(context, input).identical_to(expected)) << count;
    }
  }
  EXPECT_GT(count, 15);
}

TEST(Cancel, EndsLoadingAndCompilingAndIsNeverTakenForAFault) {
  const auto load = loader_of(served_network());
  int count = 1;
  for (;; count += 1 + count / 8) {
    try {
      const LimitScope scope({.should_stop = stop_at(count)});
      Executable::make(load());
      break;
    } catch (const CancelledError&) {
      continue;
    }
  }
  EXPECT_GT(count, 100);
}

TEST(Cancel, NeverLeavesSomeParametersUpdatedAndOthersNot) {
  ComputingGraph graph;
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, {}});
  const SymbolVar a = opr::SharedDeviceTensor::make(graph, HostTensorND::zeros({}), "a");
  const SymbolVar b = opr::SharedDeviceTensor::make(graph, HostTensorND::zeros({}), "b");
  Context context(Executable::make(
      Network::of({opr::AddUpdate::make(a, x + x), opr::AddUpdate::make(b, x * 2)}),
      {.graph_opt_level = 0}));
  const auto value = [](SymbolVar p) {
    return *p.owner().op().source()->weight->value().ptr<float>();
  };
  answer(context, HostTensorND::full({}, 1));
  int nr_cancelled = 0;
  for (int count = 1; count <= 8; ++count) {
    try {
      const LimitScope scope({.should_stop = stop_at(count)});
      context.run();
    } catch (const CancelledError&) {
      ++nr_cancelled;
    }
    EXPECT_EQ(value(a), 2 * (1 + count - nr_cancelled));
    EXPECT_EQ(value(b), value(a));
  }
  EXPECT_GT(nr_cancelled, 0);
}

TEST(MemoryLimit, CountsWhatLivesOnceInEachLimit) {
  const MemoryLimit outer(10000);
  const MemoryLimit inner(5000);
  const LimitScope first({.memory = inner});
  const LimitScope second({.memory = outer});
  const LimitScope again({.memory = inner});
  {
    const HostTensorND kept({1000});
    EXPECT_THAT([] { HostTensorND({251}); },
                testing::ThrowsMessage<OutOfMemoryError>(
                    "out of memory: 1004 more bytes are needed, and 4000 of the limit of 5000 are "
                    "in use"));
    const HostTensorND rest({250});
    EXPECT_EQ(inner.used(), 5000);
    EXPECT_EQ(outer.used(), 5000);
  }
  EXPECT_EQ(inner.used() + outer.used(), 0);
}

TEST(MemoryLimit, EndsALoopThatCollectsWithoutEnd) {
  const LimitScope scope({.memory = MemoryLimit(4 << 20)});
  Context context(Executable::make(endless_network(true)));
  EXPECT_THROW(answer(context, HostTensorND::zeros({1024})), OutOfMemoryError);
  expect_usable(context);
}

TEST(MemoryLimit, BoundsLoadingFoldingAndPlanning) {
  ComputingGraph graph;
  const SymbolVar weight = opr::ImmutableTensor::make(graph, noise({1 << 18}, 1));
  const Network folded = Network::of({weight * weight});
  const auto load = loader_of(folded);
  const SymbolVar column =
      opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, {Dim(), 1}});
  Context context(Executable::make(Network::of({opr::reduce_sum(column * weight)})));
  context.set_input(0, HostTensorND::zeros({100, 1}));

  const LimitScope scope({.memory = MemoryLimit(1 << 19)});
  EXPECT_THROW(load(), OutOfMemoryError);
  EXPECT_THROW(Executable::make(folded), OutOfMemoryError);
  EXPECT_THROW(context.statistics(), OutOfMemoryError);
  SymbolVar chain = column;
  EXPECT_THROW(for (int i = 0; i < 10000; ++i) chain = -chain, OutOfMemoryError);
}

TEST(MemoryLimit, OfAnySizeGivesTheRightAnswerOrItsOwnErrorAndIsReturnedInFull) {
  const HostTensorND input = request(5);
  const HostTensorND expected = answer_alone(input);
  const auto load = loader_of(served_network());
  size_t bytes = 1000;
  for (bool fits = false; !fits; bytes += bytes / 8) {
    const MemoryLimit limit(bytes);
    try {
      const LimitScope scope({.memory = limit});
      Context context(Executable::make(load()));
      EXPECT_TRUE(answer(context, input).identical_to(expected));
      EXPECT_GE(limit.used(),
                context.executable()->packed_bytes() + context.statistics().arena_bytes);
      fits = true;
    } catch (const OutOfMemoryError&) {
      ASSERT_LT(bytes, 4 << 20);
    }
    EXPECT_EQ(limit.used(), 0);
  }
}

TEST(MemoryLimit, IsNotUsedUpByCachedPlans) {
  const LimitScope scope({.memory = MemoryLimit(2 << 20)});
  Context context(Executable::make(served_network()));
  for (int i = 0; i < 300; ++i) answer(context, noise({1, 4, 1 + i % 15, 1 + i / 15}, i));
  EXPECT_LE(context.executable()->plan_cache_bytes(), (2 << 20) / 8);
  EXPECT_GT(context.executable()->nr_plans_made(), 300);
}

}  // namespace
}  // namespace graft::server
