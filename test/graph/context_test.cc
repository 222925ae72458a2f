#include <thread>

#include "graft/opr/concat.h"
#include "graft/opr/reduce.h"
#include "graft/test/graph/probe_operators.h"

namespace graft::probe {
namespace {

class ContextTest : public testing::Test {
 protected:
  ComputingGraph graph;
  SymbolVar x = vector_input(graph, "samples");
};

TEST(Function, FollowsItsHostTensorsThroughNewShapesAndOutlivesItsGraph) {
  auto graph = ComputingGraph::make();
  const auto host = std::make_shared<HostTensorND>(floats({1, 2}));
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, host);
  HostTensorND squares;
  HostTensorND sum;
  const auto first = graph->compile({make_callback_copy(x * x, squares)});
  const auto second = graph->compile({make_callback_copy(opr::reduce_sum(x), sum)});
  graph.reset();
  first->execute().wait();
  EXPECT_EQ(squares.to_vector<float>(), (Floats{1, 4}));

  host->copy_from(HostTensorND::of<float>({2, 2}, {1, 2, 3, 4}));
  first->clone()->execute();
  second->execute();
  EXPECT_TRUE(squares.identical_to(HostTensorND::of<float>({2, 2}, {1, 4, 9, 16})));
  EXPECT_TRUE(sum.identical_to(HostTensorND::full({}, 10)));
}

TEST_F(ContextTest, NamesWhatIsWrongWithAnInput) {
  Context context = context_of({(x + 1).rename("y")});
  EXPECT_THAT([&] { context.run(); }, throws("'samples'"));
  EXPECT_THAT([&] { context.output("y"); }, throws("there has been none"));
  EXPECT_THAT([&] { context.set_input("sample", floats({1})); }, throws("did you mean 'samples'"));
  EXPECT_THAT([&] { context.set_input(1, floats({1})); }, throws("there is no input 1"));
  EXPECT_THAT([&] { context.set_input(0, HostTensorND::zeros({2, 2})); },
              throws("expected the input 'samples' to be float32[?], got float32[2, 2]"));
  EXPECT_THAT([&] { context.set_input(0, HostTensorND::zeros({2}, DType::Int32)); },
              throws("got int32[2]"));
  EXPECT_EQ(run_on(context, {1}), Floats{2});
  EXPECT_EQ(run_on(context, {}), Floats{});
}

TEST_F(ContextTest, ShapesThatDoNotFitAtRunTimeNameTheNode) {
  const SymbolVar other = vector_input(graph, "other");
  Context context = context_of({opr::Elemwise::make({x, other}, opr::Elemwise::Mode::Add, "sum")});
  context.set_input("samples", floats({1, 2}));
  context.set_input("other", floats({1, 2, 3}));
  EXPECT_THAT([&] { context.run(); }, throws("'sum'"));
  EXPECT_EQ(run_on(context, {1, 1, 1}), (Floats{2, 3, 4}));
}

TEST_F(ContextTest, AnOutputThatWasKeptSurvivesLaterRunsEvenAsTheirInput) {
  Context context = context_of({opr::Concat::make({x * 2, x}, 0)});
  run_on(context, {1});
  const HostTensorND kept = context.output(0);
  context.set_input(0, kept);
  context.run();
  EXPECT_EQ(kept.to_vector<float>(), (Floats{2, 1}));
  EXPECT_EQ(context.output(0).to_vector<float>(), (Floats{4, 2, 2, 1}));
}

TEST_F(ContextTest, WritesToTheCallersBuffer) {
  Context context = context_of({(x * 2).rename("y"), (x * 3).rename("z")});
  Floats memory = {0, 1, 2, 3, -1, -1, -1, -1};
  const std::span all(memory);
  context.set_input(0, HostTensorND::borrow(all.subspan(1, 3), {3}));
  EXPECT_EQ(context.output_layout("y"), TensorLayout(TensorShape{3}));

  context.set_output_buffer("y", std::as_writable_bytes(all.subspan(5, 2)));
  EXPECT_THAT([&] { context.run(); }, throws("'y': float32[3] needs 12 bytes"));
  context.set_output_buffer("y", std::as_writable_bytes(all.subspan(3, 3)));
  EXPECT_THAT([&] { context.run(); }, throws("overlaps the input 'samples'"));
  context.set_output_buffer("y", std::as_writable_bytes(all.subspan(5, 3)));
  context.set_output_buffer("z", std::as_writable_bytes(all.subspan(4, 3)));
  EXPECT_THAT([&] { context.run(); }, throws("overlaps that of"));
  context.set_output_buffer("z", {});
  context.run();
  EXPECT_EQ(memory, (Floats{0, 1, 2, 3, -1, 2, 4, 6}));
}

TEST_F(ContextTest, AStreamGrowsAndCanBeClonedAndReset) {
  const SymbolVar past = vector_input(graph, "past");
  Context context = context_of({opr::Concat::make({past, x}, 0).rename("present")});
  const HostTensorND start = floats({9});
  context.set_input("past", start);
  context.feed_back("present", "past");
  run_on(context, {1});
  const void* first_result = context.output(0).raw_ptr();
  EXPECT_EQ(context.input("past").raw_ptr(), first_result);
  EXPECT_EQ(run_on(context, {2}), (Floats{9, 1, 2}));

  Context fork = context.clone();
  EXPECT_EQ(run_on(context, {3}), (Floats{9, 1, 2, 3}));
  EXPECT_EQ(run_on(fork, {4}), (Floats{9, 1, 2, 4}));
  context.reset_state();
  EXPECT_EQ(run_on(context, {5}), (Floats{9, 5}));
  EXPECT_EQ(run_on(fork, {6}), (Floats{9, 1, 2, 4, 6}));
  EXPECT_EQ(start.to_vector<float>(), Floats{9});
}

TEST_F(ContextTest, KernelStateBelongsToTheContextAndSurvivesAFailedRun) {
  Context context = context_of({apply<RunningSum>({x}, "total")});
  run_on(context, {1});
  EXPECT_THAT([&] { run_on(context, {-1}); }, throws("RunningSum 'total': a negative term"));
  EXPECT_EQ(run_on(context, {2, 7}), Floats{3});
  Context fork = context.clone();
  context.reset_state();
  EXPECT_EQ(run_on(context, {4}), Floats{4});
  EXPECT_EQ(run_on(fork, {4}), Floats{7});
}

TEST_F(ContextTest, ThreadsShareOneExecutableThroughChangingShapes) {
  const SymbolVar half = opr::ImmutableTensor::make(graph, floats({0.5}));
  const Context first =
      context_of({opr::reduce_sum(apply<AddPacked>({x, half}))}, {.plan_cache_bytes = 20000});
  std::vector<std::jthread> threads;
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([t, context = first.clone()]() mutable {
      for (int run = 0; run < 300; ++run) {
        const int size = 1 + (run * (t + 1)) % 23;
        ASSERT_EQ(run_on(context, Floats(size, t)), Floats{static_cast<float>(size * (t + 1))});
      }
    });
  }
}

TEST_F(ContextTest, AnObserverSeesEachKernelAndItsOutputs) {
  Context context = context_of({(x + 1).rename("a") * 3}, {.graph_opt_level = 0});
  Floats seen;
  context.set_observer([&](const StepReport& step) {
    EXPECT_EQ(step.algorithm, "reference");
    seen.push_back(step.outputs[0].ptr<float>()[0]);
  });
  run_on(context, {1});
  EXPECT_EQ(seen, (Floats{2, 6}));
}

TEST_F(ContextTest, RefusesBadOptions) {
  EXPECT_THAT([&] { context_of({x}, {.graph_opt_level = 3}); }, throws("0, 1 or 2, got 3"));
  EXPECT_THAT([&] { context_of({x}, {.threads = -1}); }, throws("threads, got -1"));
}

}  // namespace
}  // namespace graft::probe
