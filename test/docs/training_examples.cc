// The code of docs/training.md.
#include <gtest/gtest.h>

#include "graft/graft.h"

namespace graft {
namespace {

TEST(Training, ALoopOfOnesOwnFindsASlope) {
  const auto graph = ComputingGraph::make();
  const SymbolVar in = opr::Host2DeviceCopy::make(*graph, {DType::Float32, {Dim()}}, "x");
  const SymbolVar slope = opr::SharedDeviceTensor::make(*graph, HostTensorND::zeros({}), "slope");
  const Network network = Network::of({in * slope});
  const auto x = HostTensorND::of<float>({2}, {1, 2});
  const auto y = HostTensorND::of<float>({2}, {3, 6});

  train::Trainer trainer(network, {.loss = train::Loss::MeanSquaredError,
                                   .optimizer = {.learning_rate = 0.2, .clip_norm = 1}});
  Model model(trainer.network());
  const train::RateSchedule schedule{.warmup_steps = 10, .total_steps = 200};
  for (int64_t step = 0; step < 200; ++step) trainer.step({{{"x", x}}, y}, schedule(step));
  const HostTensorND answers = model.run({{"x", x}})[0];

  EXPECT_NEAR(answers.ptr<float>()[1], 6, 1e-2);
}

}  // namespace
}  // namespace graft
