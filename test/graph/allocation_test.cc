// A program of its own, because it replaces the global allocator.
#include <cstdlib>

#include "graft/extension/custom_operator.h"
#include "graft/graph/tensor_generator.h"
#include "graft/opr/add_update.h"
#include "graft/opr/concat.h"
#include "graft/opr/convolution.h"
#include "graft/opr/grad.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reduce.h"
#include "graft/opr/softmax.h"
#include "graft/test/graph/probe_operators.h"

namespace {
std::atomic<size_t> nr_allocations = 0;
}  // namespace

// Tensors and arenas are counted too: each comes with a shared pointer's control block.
void* operator new(size_t bytes) {
  ++nr_allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++nr_allocations;
  return std::malloc(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace graft::probe {
namespace {

template <class Run>
void expect_no_allocation_when_warm(const Run& run) {
  const size_t at_start = nr_allocations;
  for (int i = 0; i < 3; ++i) run();
  const size_t when_warm = nr_allocations;
  for (int i = 0; i < 3; ++i) run();
  const size_t at_end = nr_allocations;
  EXPECT_GT(when_warm, at_start);
  EXPECT_EQ(at_end, when_warm);
}

TEST(WarmRun, OfANetworkAllocatesNothing) {
  ComputingGraph graph;
  graph.options().threads = 2;
  HostTensorGenerator<> random(0, 0.1);
  const auto weight = [&](const TensorShape& shape) {
    return opr::ImmutableTensor::make(graph, *random(shape));
  };
  const auto conv = [&](SymbolVar x, const TensorShape& filter, int64_t groups = 1) {
    return opr::relu(opr::Convolution::make(x, weight(filter),
                                            {.padding = dnn::Padding::SAME, .groups = groups}));
  };
  SymbolVar y = conv(opr::Host2DeviceCopy::make(graph, random({1, 3, 32, 32})), {32, 3, 3, 3});
  y = conv(conv(conv(y, {32, 32, 3, 3}), {32, 1, 3, 3}, 32), {32, 32, 1, 1}) + y;
  y = opr::global_pooling(y, opr::Pooling::Mode::Max).reshape({1, 32});
  HostTensorND scores;
  const auto function = graph.compile(
      {make_callback_copy(opr::Softmax::make(opr::MatrixMul::make(y, weight({32, 10}))), scores)});
  expect_no_allocation_when_warm([&] { function->execute(); });
}

TEST(WarmRun, OfATrainingStepAllocatesNothing) {
  ComputingGraph graph;
  HostTensorGenerator<> random;
  const SymbolVar w = opr::SharedDeviceTensor::make(graph, *random({8, 4}));
  const SymbolVar y = opr::MatrixMul::make(opr::Host2DeviceCopy::make(graph, random({16, 8})), w);
  const SymbolVar update =
      opr::AddUpdate::make(w, grad(opr::reduce_mean(y * y), w), {.beta = -0.1F});
  const auto function = graph.compile({{update, nullptr}});
  expect_no_allocation_when_warm([&] { function->execute(); });
}

TEST(WarmRun, OfCustomKernelsAllocatesNothing) {
  const auto fill = [](const KernelCall& call) {
    const auto y = call.output<float>();
    call.parallel_for(y.size(), 100000, [&](int64_t begin, int64_t end, int /*piece*/) {
      std::fill(&y[begin], &y[end],
                call.attribute<std::vector<double>>("a_list_with_a_long_name")[0] +
                    call.input<float>(0)[0]);
    });
  };
  const auto definition = [](const char* name) {
    return std::move(OperatorDefinition(name)
                         .argument("x")
                         .attribute("a_list_with_a_long_name", std::vector{1.0})
                         .type_relation(relations::same_as_input()));
  };
  const CustomOperator fixed =
      definition("fixed").kernel(fill).workspace([](const KernelSetup&) { return 64; }).define();
  const CustomOperator dynamic = definition("dynamic")
                                     .dynamic_kernel([&](const KernelCall& call) {
                                       call.resize_output(0, call.input_layout(0));
                                       fill(call);
                                     })
                                     .define();
  ComputingGraph graph;
  Context context = context_of({dynamic({fixed({vector_input(graph, "x")})})});
  context.set_threads(2);
  context.set_input("x", floats({1, 2, 3}));
  expect_no_allocation_when_warm([&] { context.run(); });
}

TEST(WarmRun, OfAStreamWithADynamicShapeAllocatesNothing) {
  ComputingGraph graph;
  Context context = context_of({apply<Positives>({vector_input(graph, "state")}) + 1});
  context.set_input("state", floats({1, 2, 3}));
  context.feed_back(0, "state");
  expect_no_allocation_when_warm([&] { context.run(); });
}

}  // namespace
}  // namespace graft::probe
