#include <thread>

#include "graft/graft.h"
#include "graft/test/scratch_folder.h"

using namespace graft;
using testing::ElementsAre;
using testing::FloatNear;

namespace {

// From the input "x" of any length to the output "y", which is x + 1.
Network increment() {
  const auto graph = ComputingGraph::make();
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, {DType::Float32, {Dim()}}, "x");
  return {graph, {x}, {{"y", x + 1}}};
}

}  // namespace

TEST(Docs, BuildsAndRunsAGraph) {
  auto host_x = std::make_shared<HostTensorND>(HostTensorND::of<float>({3}, {-1, 0, 2}));
  auto graph = ComputingGraph::make();
  SymbolVar x = opr::Host2DeviceCopy::make(*graph, host_x, "x");
  SymbolVar y = opr::relu(2 * x + 1);

  HostTensorND host_y;
  auto func = graph->compile({make_callback_copy(y, host_y)});
  func->execute();  // host_y is {0, 1, 5}.
  EXPECT_THAT(host_y.to_vector<float>(), ElementsAre(0, 1, 5));

  host_x->copy_from(HostTensorND::full({2, 2}, 3));
  func->execute();  // host_y is now 2×2, and all 7.
  EXPECT_TRUE(host_y.identical_to(HostTensorND::full({2, 2}, 7)));

  SymbolVar image = opr::Host2DeviceCopy::make(
      *graph, TensorType{DType::Float32, {Dim::named("batch"), 3, 224, 224}}, "image");
  EXPECT_EQ(image.type().to_string(), "float32[batch, 3, 224, 224]");

  SymbolVar z = opr::If::make(
      opr::reduce_sum(x) > 0, {x},
      [](const SymbolVarArray& in) { return SymbolVarArray{in[0] * 2}; },
      [](const SymbolVarArray& in) { return SymbolVarArray{-in[0]}; })[0];
  graph->compile({make_callback_copy(z, host_y)})->execute();
  EXPECT_TRUE(host_y.identical_to(HostTensorND::full({2, 2}, 6)));
}

TEST(Docs, FitsALine) {
  auto host_x = std::make_shared<HostTensorND>(HostTensorND::of<float>({2, 2}, {1, 0, 1, 1}));
  auto host_target = std::make_shared<HostTensorND>(HostTensorND::of<float>({2, 1}, {3, 5}));

  auto graph = ComputingGraph::make();
  auto x = opr::Host2DeviceCopy::make(*graph, host_x);
  auto target = opr::Host2DeviceCopy::make(*graph, host_target);
  auto w = opr::SharedDeviceTensor::make(*graph, HostTensorND::zeros({2, 1}));
  auto error = opr::MatrixMul::make(x, w) - target;
  auto step = opr::AddUpdate::make(w, grad(opr::reduce_mean(error * error), w), {.beta = -0.5});

  HostTensorND host_w;
  auto train = graph->compile({make_callback_copy(step, host_w)});
  for (int i = 0; i < 100; ++i) train->execute();
  EXPECT_THAT(host_w.to_vector<float>(), ElementsAre(FloatNear(3, 1e-4), FloatNear(2, 1e-4)));
}

TEST(Docs, RunsAFile) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder / "model.graft";
  serialization::save_graft(increment(), path);
  const HostTensorND x = HostTensorND::of<float>({2}, {1, 2});

  graft::Model model = graft::Model::open(path);
  const graft::NamedTensors outputs = model.run({{"x", x}});
  const float* y = outputs["y"].ptr<float>();
  EXPECT_EQ(y[1], 3);

  std::vector<float> results(4);
  std::vector<std::jthread> workers;
  workers.reserve(results.size());
  for (float& result : results) {
    workers.emplace_back([&result, &x, own = model.clone()]() mutable {
      own.context().set_threads(1);
      result = own.run({{"x", x}})["y"].ptr<float>()[0];
    });
  }
  workers.clear();
  EXPECT_THAT(results, testing::Each(2));
}

TEST(Docs, RunsOnTheCallersBuffers) {
  Model model(increment());
  std::vector<float> input = {1, 2, 3};

  Context& context = model.context();
  context.set_input("x", HostTensorND::borrow(std::span(input), {input.size()}));
  std::vector<float> output(context.output_layout("y").value().total_nr_elems());
  context.set_output_buffer("y", std::as_writable_bytes(std::span(output)));
  context.run();
  EXPECT_THAT(output, ElementsAre(2, 3, 4));
}

TEST(Docs, FeedsAnOutputBack) {
  Model model(increment());
  Context& context = model.context();

  context.set_input("x", HostTensorND::zeros({1}));
  context.feed_back("y", "x");
  for (int step = 0; step < 3; ++step) context.run();
  Context fork = context.clone();  // Goes on from the third step.
  context.reset_state();           // Starts again from the zeros.
  fork.run();
  context.run();
  EXPECT_THAT(fork.output("y").to_vector<float>(), ElementsAre(4));
  EXPECT_THAT(context.output("y").to_vector<float>(), ElementsAre(1));
}
