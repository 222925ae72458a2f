// The ranges, scales and integers that the quantizer chooses.
#include <gmock/gmock.h>

#include <cmath>

#include "graft/gopt/quantization/distribution.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/convolution.h"
#include "graft/opr/io.h"
#include "graft/test/quantize/networks.h"

namespace graft::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FloatEq;

gopt::Range range_of(const std::vector<float>& values, const QuantizeConfig& config) {
  gopt::Distribution distribution(config);
  for (size_t at = 0; at < values.size(); at += 100) {
    EXPECT_TRUE(distribution.add(std::span(values).subspan(at, 100)));
  }
  return distribution.range();
}

TEST(Distribution, MinMaxHoldsZero) {
  const gopt::Range positive = range_of(std::vector<float>(100, 3), {});
  const gopt::Range negative = range_of(std::vector<float>(100, -2), {});
  EXPECT_THAT((std::array{positive.low, positive.high, negative.low, negative.high}),
              ElementsAre(0, 3, -2, 0));
}

TEST(Distribution, PercentileIsPreciseBesideAHugeOutlier) {
  std::vector<float> values(10000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i + 1);
  values[0] = -5;
  values.back() = 1e30F;
  const gopt::Range range =
      range_of(values, {.calibrate_mode = CalibrateMode::Percentile, .percentile = 90});
  EXPECT_EQ(range.low, -5);
  EXPECT_NEAR(range.high, 9000, 9000.0 / 512);
}

TEST(Distribution, KlCutsAnOutlierButNotAnEvenSpread) {
  const QuantizeConfig config{.calibrate_mode = CalibrateMode::KlDivergence};
  std::vector<float> values = noise({100000}, 1).to_vector<float>();
  values[0] = 60;
  EXPECT_THAT(range_of(values, config).high, testing::AllOf(testing::Gt(3), testing::Lt(10)));
  for (size_t i = 0; i < values.size(); ++i) values[i] = i % 2 == 0 ? 0 : static_cast<float>(i);
  EXPECT_GT(range_of(values, config).high, 99000);
  EXPECT_EQ(range_of(std::vector<float>(100, 3), config).high, 3);
}

TEST(Distribution, KlIsNotMisledByValuesThatRecur) {
  std::vector<float> values = noise({100000}, 1).to_vector<float>();
  for (size_t i = 0; i < values.size(); i += 2) values[i] = 0.013F * static_cast<float>(i % 32);
  EXPECT_GT(range_of(values, {.calibrate_mode = CalibrateMode::KlDivergence}).high, 3);
}

TEST(Distribution, RefusesWhatIsNotFinite) {
  for (const float bad : {INFINITY, -INFINITY, NAN, -NAN}) {
    EXPECT_FALSE(gopt::Distribution({}).add(std::array{1.0F, bad, -1.0F}));
  }
}

// The constants around the layer of a quantized `dense_network`.
struct Parts {
  explicit Parts(const Network& network) {
    const OperatorNode& layer = network.outputs[0].var.owner();
    input_scale = layer.input(0).owner().input(1).constant()->to_vector<float>()[0];
    input_zero = layer.input(0).owner().input(2).constant()->to_vector<int64_t>()[0];
    EXPECT_EQ(layer.input(1).owner().input(0).dtype(), DType::Int8);
    integers = layer.input(1).owner().input(0).constant()->to_vector<int64_t>();
    scales = layer.input(1).owner().input(1).constant()->to_vector<float>();
  }

  float input_scale;
  int64_t input_zero;
  std::vector<int64_t> integers;
  std::vector<float> scales;
};

Parts parts_for(const QuantizeConfig& config) {
  const Network network = dense_network(
      HostTensorND::of<float>({3, 2}, {127, -254, 2.5, 100, -3.5, 1}), HostTensorND::full({2}, 1));
  const auto rows = HostTensorND::of<float>({2, 3}, {-1, 0, 2, 4.1, 1, 1});
  return Parts(quantize(network, config, rows_for(network, rows)).network);
}

TEST(Scales, AreMinMaxAndPerChannelWithTiesToEvenByDefault) {
  const Parts parts = parts_for({});
  EXPECT_FLOAT_EQ(parts.input_scale, 0.02);
  EXPECT_EQ(parts.input_zero, 50);
  EXPECT_THAT(parts.scales, ElementsAre(1, 2));
  EXPECT_THAT(parts.integers, ElementsAre(127, -127, 2, 50, -4, 0));
}

TEST(Scales, FollowEachSetting) {
  EXPECT_THAT(parts_for({.rounding = dnn::Rounding::Upward}).integers,
              ElementsAre(127, -127, 3, 50, -3, 1));
  EXPECT_THAT(parts_for({.per_channel = false}).scales, ElementsAre(2));
  EXPECT_THAT(parts_for({.weight_bits = 4}).integers, ElementsAre(7, -7, 0, 3, 0, 0));
  EXPECT_THAT(parts_for({.weight_scale = WeightScale::Power2, .weight_bits = 4}).scales,
              ElementsAre(32, 64));
  EXPECT_FLOAT_EQ(parts_for({.activation_bits = 4}).input_scale, 0.34);
  const Parts global = parts_for({.calibrate_mode = CalibrateMode::GlobalScale});
  EXPECT_EQ(global.input_scale, 8.0F / 128);
  EXPECT_EQ(global.input_zero, 128);
}

TEST(Scales, NarrowActivationsStayWithinTheirBits) {
  const Network network = dense_network(HostTensorND::full({1, 1}, 1), HostTensorND::zeros({1}));
  const Calibration rows = rows_for(network, HostTensorND::of<float>({2, 1}, {-1, 2}));
  const Network quantized = quantize(network, {.activation_bits = 2}, rows).network;
  const auto x = HostTensorND::of<float>({4, 1}, {-9, 0.6, 1.6, 9});
  EXPECT_THAT(output_of(quantized, x).to_vector<float>(),
              ElementsAre(FloatEq(-1), FloatEq(1), FloatEq(2), FloatEq(2)));
}

TEST(Scales, AreUsableForConstantAndZeroTensors) {
  const auto bias = HostTensorND::of<float>({2}, {5, -7});
  for (const CalibrateMode mode :
       {CalibrateMode::MinMax, CalibrateMode::Percentile, CalibrateMode::KlDivergence}) {
    for (const double weight : {0.0, 1e-30, 0.5}) {
      for (const double sample : {0.0, 1e-42, -3.0}) {
        const Network network = dense_network(HostTensorND::full({4, 2}, weight), bias);
        const HostTensorND x = HostTensorND::full({2, 4}, sample);
        const Network quantized = quantize(network, {mode}, rows_for(network, x)).network;
        EXPECT_THAT(Parts(quantized).scales, Each(testing::Gt(0)));
        EXPECT_LT(relative_error(output_of(network, x), output_of(quantized, x)), 1e-3)
            << cat(mode, ' ', weight, ' ', sample);
      }
    }
  }
}

TEST(BiasCorrection, CancelsTheErrorOfTheWeightsAtTheMeanInput) {
  using dnn::FilterFormat;
  for (const FilterFormat format : {FilterFormat::OIHW, FilterFormat::HWIO}) {
    // Each channel is constant, and on the grid of a range from 0 to 255.
    const auto image = HostTensorND::of<float>({1, 4, 2}, {255, 255, 10, 10, 90, 90, 33, 33});
    ComputingGraph graph;
    const SymbolVar x = opr::Host2DeviceCopy::make(graph, {DType::Float32, image.shape()}, "x");
    const TensorShape shape =
        format == FilterFormat::OIHW ? TensorShape{6, 2, 2} : TensorShape{2, 2, 6};
    const SymbolVar w = opr::ImmutableTensor::make(graph, noise(shape, 1));
    const Network network =
        Network::of({opr::Convolution::make(x, w, {.filter_format = format, .groups = 2})});
    const auto error = [&](bool corrects) {
      const QuantizeConfig config{.bias_correction = corrects, .weight_bits = 3};
      const Network quantized = quantize(network, config, rows_for(network, image)).network;
      return relative_error(output_of(network, image), output_of(quantized, image));
    };
    EXPECT_GT(error(false), 0.03);
    EXPECT_LT(error(true), 0.002);
  }
}

}  // namespace
}  // namespace graft::test
