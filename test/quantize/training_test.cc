#include <gtest/gtest.h>

#include "graft/test/quantize/networks.h"
#include "graft/train/trainer.h"

namespace graft::test {
namespace {

TEST(SimulatedQuantization, IsFineTunedAndThenMadeReal) {
  const Network network = residual_network();
  const HostTensorND images = noise({16, 3, 12, 12}, 1);
  const HostTensorND wanted = output_of(network, images);
  const QuantizeConfig config{.weight_bits = 3, .do_simulation = true};
  const Network simulated = quantize(network, config, rows_for(network, images)).network;
  const Network before = realize_quantization(simulated);

  train::Trainer trainer(
      simulated, {.loss = train::Loss::MeanSquaredError, .optimizer = {.learning_rate = 3e-3}});
  EXPECT_EQ(trainer.weights().size(), 10);
  constexpr int steps = 150;
  for (int i = 0; i < steps; ++i) trainer.step({{{"x", images}}, wanted}, 1 - 1.0 * i / steps);

  const Network after = realize_quantization(trainer.trained());
  const HostTensorND result = output_of(after, images);
  EXPECT_LT(relative_error(wanted, result),
            0.6 * relative_error(wanted, output_of(before, images)));
  EXPECT_LT(relative_error(output_of(trainer.trained(), images), result), 0.005);
  EXPECT_TRUE(nodes_of(after, "FakeQuantize").empty());
  // The gradient has come through every later rounding to the first layer's integers.
  const HostTensorND& stem = *after.find("stem.weight").constant();
  EXPECT_EQ(stem.dtype(), DType::Int8);
  EXPECT_FALSE(stem.identical_to(*before.find("stem.weight").constant()));
}

}  // namespace
}  // namespace graft::test
