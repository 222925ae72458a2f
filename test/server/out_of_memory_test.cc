// A program of its own, because it replaces the global allocator.
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>

#include "graft/opr/arithmetic.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/test/server/served_network.h"

namespace {

// The allocation that takes this to 0 fails. With `stays_exhausted`, so do all after it.
std::atomic<int64_t> allocations_left = INT64_MAX;
std::atomic<bool> stays_exhausted = false;

}  // namespace

// Tensors and arenas fail too: each comes with a shared pointer's control block.
void* operator new(size_t bytes) {
  const int64_t left = --allocations_left;
  void* memory = left == 0 || (left < 0 && stays_exhausted) ? nullptr : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace graft::server {
namespace {

// True if `work` came to its `count`th allocation, which failed. Every other time, memory stays
// exhausted while the error travels.
template <class Work>
bool fails_at(int64_t count, const Work& work) {
  bool has_thrown = false;
  stays_exhausted = count % 2 == 1;
  allocations_left = count;
  try {
    work();
  } catch (const OutOfMemoryError&) {
    has_thrown = true;
  } catch (...) {
    allocations_left = INT64_MAX;
    ADD_FAILURE() << "another error came of allocation " << count;
    throw;
  }
  const bool has_failed = allocations_left.exchange(INT64_MAX) <= 0;
  EXPECT_EQ(has_thrown, has_failed) << count;
  return has_failed;
}

TEST(EachAllocation, OfARunAtANewShapeMayFail) {
  const HostTensorND input = request(5);
  const auto executable = Executable::make(served_network(), {.threads = 2});
  Context alone(executable);
  const HostTensorND expected = answer(alone, input);
  int64_t count = 1;
  for (bool has_failed = true; has_failed; ++count) {
    Context context(executable);
    context.trim();
    context.set_input(0, input);
    has_failed = fails_at(count, [&] { context.run(); });
    ASSERT_TRUE(answer(context, input).identical_to(expected)) << count;
  }
  EXPECT_GT(count, 300);
}

TEST(EachAllocation, OfPackingAndOfAStreamMayFail) {
  ComputingGraph graph;
  const auto filled = [](double value) { return HostTensorND::full({32, 32}, value); };
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, {32, 32}});
  SymbolVar y = opr::MatrixMul::make(x, opr::ImmutableTensor::make(graph, filled(1. / 32)));
  for (const double factor : {2, 3}) {
    y = opr::MatrixMul::make(y, opr::SharedDeviceTensor::make(graph, filled(factor / 32)));
  }
  int64_t count = 1;
  for (;; ++count) {
    Context context(Executable::make(Network::of({y}), {.graph_opt_level = 1}));
    context.set_input(0, filled(1));
    context.feed_back(0, 0);
    if (!fails_at(count, [&] { context.run(); })) break;
    context.run();
    context.run();
    ASSERT_TRUE(context.output(0).identical_to(filled(36))) << count;
  }
  EXPECT_GT(count, 50);
}

TEST(SomeAllocations, OfCompilingMayFail) {
  const Network network = served_network();
  int64_t count = 1;
  while (fails_at(count, [&] { Executable::make(network); })) count += 1 + count / 40;
  Context context(Executable::make(network));
  Context alone(Executable::make(served_network()));
  EXPECT_TRUE(answer(context, request(1)).identical_to(answer(alone, request(1))));
  EXPECT_GT(count, 1000);
}

}  // namespace
}  // namespace graft::server
