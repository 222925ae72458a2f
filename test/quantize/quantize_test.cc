#include <gmock/gmock.h>

#include <cmath>

#include "graft/graph/tensor_generator.h"
#include "graft/graph/text_form.h"
#include "graft/model/formats.h"
#include "graft/model/model.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/test/quantize/networks.h"
#include "graft/test/scratch_folder.h"

namespace graft::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using State = LayerReport::State;

std::vector<std::string> layers_in(const Quantized& result, State state) {
  std::vector<std::string> names;
  for (const LayerReport& layer : result.report.layers) {
    if (layer.state == state) names.push_back(layer.name);
  }
  return names;
}

std::vector<std::string> int8_weights(const Network& network) {
  std::vector<std::string> names;
  for (const OperatorNode* node : nodes_of(network, "Dequantize")) {
    if (node->input(0).constant() != nullptr) names.push_back(node->input(0).name());
  }
  return names;
}

class Quantizing : public testing::Test {
 protected:
  Quantized with(const QuantizeConfig& config) { return quantize(network, config, samples); }
  double error(const Network& quantized, int level = 2) {
    return relative_error(output_of(network, images), output_of(quantized, images, level));
  }
  std::string refusal(const QuantizeConfig& config) {
    return error_of([&] { with(config); });
  }
  std::string refusal_of(const HostTensorND& rows, const QuantizeConfig& config = {}) {
    return error_of([&] { quantize(network, config, rows_for(network, rows)); });
  }

  Network network = residual_network();
  HostTensorND images = noise({16, 3, 12, 12}, 1);
  Calibration samples = rows_for(network, images);
};

TEST_F(Quantizing, StaysCloseToFloatInEveryMode) {
  for (const CalibrateMode mode : {CalibrateMode::GlobalScale, CalibrateMode::MinMax,
                                   CalibrateMode::Percentile, CalibrateMode::KlDivergence}) {
    const Network quantized = with({.calibrate_mode = mode, .global_scale = 16}).network;
    for (const int level : {0, 2}) {
      EXPECT_THAT(error(quantized, level), AllOf(testing::Gt(1e-4), testing::Lt(0.04)))
          << cat(mode);
    }
  }
}

TEST_F(Quantizing, RoundsOnceAfterEachLayersResidualAndActivation) {
  const Network quantized = with({}).network;
  EXPECT_THAT(nodes_of(quantized, "BatchNorm"), IsEmpty());
  EXPECT_THAT(int8_weights(quantized), SizeIs(5));
  std::vector<std::string> sources;
  std::vector<SymbolVar> scales;
  for (const OperatorNode* node : nodes_of(quantized, "Quantize")) {
    sources.push_back(node->input(0).owner().op().title());
    scales.push_back(node->input(1));
  }
  ASSERT_THAT(sources, ElementsAre("Host2DeviceCopy", "Relu", "MaxPool", "Relu", "Relu", "ConvBias",
                                   "Concat", "AvgPool", "Reshape"));
  for (const auto& [a, b] : {std::pair(1, 2), {4, 6}, {5, 6}, {7, 8}})
    EXPECT_EQ(scales[a], scales[b]);
}

TEST_F(Quantizing, CompilesToIntegerKernelsWithOneConversion) {
  const Network optimized = Executable::make(with({}).network)->network();
  EXPECT_THAT(nodes_of(optimized, "QuantizedConvolution"), SizeIs(4));
  EXPECT_THAT(nodes_of(optimized, "QuantizedMatrixMul"), SizeIs(1));
  EXPECT_THAT(nodes_of(optimized, "Quantize"), SizeIs(1));
  EXPECT_THAT(nodes_of(optimized, "Dequantize"), IsEmpty());
}

TEST_F(Quantizing, KeepsTheInterfaceAndTheOriginal) {
  network.outputs.push_back({"inner", network.find("inner")});
  network.metadata["author"] = "test";
  const std::string before = text_form(network);
  const Network quantized = with({}).network;
  EXPECT_EQ(text_form(network), before);
  EXPECT_EQ(quantized.metadata, network.metadata);
  const NamedTensors expected = Model(network).run({{"x", images}});
  const NamedTensors actual = Model(quantized).run({{"x", images}});
  for (const char* name : {"y", "inner"})
    EXPECT_LT(relative_error(expected[name], actual[name]), 0.03);
}

TEST_F(Quantizing, SavesWithTheSameResults) {
  const ScratchFolder folder;
  for (const bool simulates : {false, true}) {
    const Network quantized =
        with({.rounding = dnn::Rounding::Upward, .do_simulation = simulates}).network;
    write_network(quantized, folder / "model.graft");
    EXPECT_TRUE(output_of(read_network(folder / "model.graft"), images)
                    .identical_to(output_of(quantized, images)));
  }
}

TEST_F(Quantizing, ExportsWeightsThatCannotSaturateAndRefusesUpwardRounding) {
  const ScratchFolder folder;
  for (const auto& [bits, dtype] : {std::pair(8, DType::Uint8), {7, DType::Int8}}) {
    const Network quantized = with({.activation_bits = bits, .weight_bits = bits}).network;
    write_network(quantized, folder / "model.onnx");
    const Network exported = read_network(folder / "model.onnx");
    EXPECT_EQ(exported.find("stem.weight").dtype(), dtype);
    EXPECT_LT(relative_error(output_of(quantized, images, 0), output_of(exported, images, 0)),
              1e-6);
  }
  const Network upward = with({.rounding = dnn::Rounding::Upward}).network;
  EXPECT_THAT(error_of([&] { write_network(upward, folder / "upward.onnx"); }),
              HasSubstr("rounding is upward"));
  EXPECT_FALSE(exists(folder / "upward.onnx"));
}

TEST_F(Quantizing, SimulationComputesTheQuantizedResultInFloat) {
  for (QuantizeConfig config : {QuantizeConfig{},
                                {.activation_bits = 4, .weight_bits = 5},
                                {.rounding = dnn::Rounding::Upward}}) {
    const Network real = with(config).network;
    config.do_simulation = true;
    const Network simulated = with(config).network;
    const Network optimized = Executable::make(simulated)->network();
    for (const OperatorNode* node : optimized.nodes()) {
      EXPECT_FALSE(is_integer(node->output().dtype()) && size_of(node->output().dtype()) == 1)
          << node->to_string();
    }
    EXPECT_THAT(nodes_of(simulated, "Dequantize"), IsEmpty());
    // Sums in another order move a few values across a step.
    EXPECT_LT(relative_error(output_of(real, images), output_of(simulated, images)),
              error(real) / 4);
    EXPECT_EQ(text_form(realize_quantization(simulated)), text_form(real));
  }
}

TEST_F(Quantizing, SkipsLayersByPlaceKindAndName) {
  EXPECT_THAT(int8_weights(with({.skip_conv_layers = {0, 2}, .skip_dense_layer = true}).network),
              ElementsAre("inner.weight", "right.weight"));
  EXPECT_THAT(layers_in(with({.skip_names = {"head", "*t.weight"}}), State::Skipped),
              ElementsAre("left", "right", "head"));
  EXPECT_LT(error(with({.skip_names = {"*"}}).network), 1e-5);
  EXPECT_THAT(refusal({.skip_names = {"haed"}}), AllOf(HasSubstr("'haed'"), HasSubstr("'head'")));
  EXPECT_THAT(refusal({.skip_conv_layers = {4}}), HasSubstr("no convolution 4 among the 4"));
}

TEST_F(Quantizing, ReportsEachLayerAndTheError) {
  const Quantized result = with({.skip_names = {"left"}, .report = true});
  EXPECT_NEAR(result.report.error.value_or(0), error(result.network), 1e-3);
  ASSERT_THAT(result.report.layers, SizeIs(5));
  for (const LayerReport& layer : result.report.layers) {
    const bool is_quantized = layer.name != "left";
    EXPECT_EQ(layer.snr_db.value_or(0) > 30, is_quantized) << layer.name;
    EXPECT_EQ(layer.int8_ms.has_value(), is_quantized) << layer.name;
    EXPECT_TRUE(layer.float_ms.has_value()) << layer.name;
  }
}

TEST_F(Quantizing, OnlyLayersThatMeasureSlowerReturnToFloat) {
  const Quantized result = with({.skip_slower_layers = true});
  EXPECT_EQ(int8_weights(result.network).size() + layers_in(result, State::Slower).size(), 5);
  for (const LayerReport& layer : result.report.layers) {
    EXPECT_TRUE(layer.state == State::Quantized || layer.int8_ms >= layer.float_ms);
  }
}

TEST_F(Quantizing, TakesOneSampleAtATimeAndTellsItsProgress) {
  std::vector<size_t> events;
  const auto sample = [&](size_t run) {
    events.push_back(run);
    return samples.inputs(run);
  };
  const auto tell = [&](std::string_view, size_t done, size_t total) {
    events.push_back(100 * total + done);
  };
  quantize(network, {.on_progress = tell}, {3, sample});
  EXPECT_THAT(events, ElementsAre(0, 301, 1, 302, 2, 303));
}

TEST_F(Quantizing, RefusesBadSamplesByName) {
  EXPECT_THAT(refusal_of(HostTensorND({0, 3, 12, 12})),
              AllOf(HasSubstr("'x'"), HasSubstr("empty")));
  EXPECT_THAT(error_of([&] { quantize(network); }), HasSubstr("min_max needs calibration data"));
  EXPECT_THAT(error_of([&] { Calibration::of(network, {}); }), HasSubstr("'x', got nothing"));
  EXPECT_THAT(error_of([&] { Calibration::of(network, {{"z", Samples(images)}}); }),
              HasSubstr("'z'"));
  for (const CalibrateMode mode : {CalibrateMode::MinMax, CalibrateMode::GlobalScale}) {
    EXPECT_THAT(refusal_of(noise({2, 4, 12, 12}, 1), {mode}),
                AllOf(HasSubstr("'x'"), HasSubstr("[1, 4, 12, 12]")));
    HostTensorND spoiled = images.clone();
    spoiled.ptr<float>()[5 * 432 + 7] = NAN;
    EXPECT_THAT(refusal_of(spoiled, {mode}),
                AllOf(HasSubstr("sample 5"), HasSubstr("'x'"), HasSubstr("element 7")));
  }
  EXPECT_THAT(refusal_of(HostTensorND::full({1, 3, 12, 12}, 3e38)),
              AllOf(HasSubstr("the tensor '"), HasSubstr("not finite")));
}

TEST_F(Quantizing, RefusesBadSettingsByName) {
  EXPECT_THAT(refusal({.weight_bits = 9}), HasSubstr("weight_bits"));
  EXPECT_THAT(refusal({.global_scale = NAN}), HasSubstr("global_scale"));
  EXPECT_THAT(refusal({.percentile = 0.99}), HasSubstr("percentile"));
  EXPECT_THAT(refusal({.dynamic = true, .activation_bits = 4}), HasSubstr("activation_bits"));
  EXPECT_THAT(error_of([&] { quantize(network, {.dynamic = true, .error_budget = 0.1}); }),
              HasSubstr("error_budget needs calibration data"));
}

TEST_F(Quantizing, ExplainsQuantizingTwice) {
  EXPECT_THAT(error_of([&] { realize_quantization(network); }), HasSubstr("do_simulation"));
  const Network simulated = with({.do_simulation = true}).network;
  network = with({}).network;
  EXPECT_THAT(refusal({}), AllOf(HasSubstr("quantized already"), HasSubstr("the float model")));
  network = simulated;
  EXPECT_THAT(refusal({}), HasSubstr("realize_quantization"));
}

TEST(Quantize, RefusesWeightsThatAreNotFiniteAndModelsWithoutAny) {
  const QuantizeConfig config{CalibrateMode::GlobalScale};
  const Network bad = dense_network(HostTensorND::full({2, 2}, INFINITY), HostTensorND::zeros({2}));
  EXPECT_THAT(error_of([&] { quantize(bad, config); }),
              AllOf(HasSubstr("'dense'"), HasSubstr("'w'")));
  const Network bare = Network::of({opr::relu(bad.inputs[0])});
  EXPECT_THAT(error_of([&] { quantize(bare, config); }), HasSubstr("nothing to quantize"));
}

TEST(Quantize, TheSignalToNoiseRatioIsThatOfTheLayersResult) {
  const Network network = dense_network(noise({20, 30}, 1), noise({30}, 2));
  const HostTensorND x = noise({8, 20}, 3);
  const Quantized result = quantize(network, {.report = true}, rows_for(network, x));
  const double error = relative_error(output_of(network, x), output_of(result.network, x, 0));
  EXPECT_NEAR(result.report.layers[0].snr_db.value_or(0), -20 * std::log10(error), 0.01);
}

TEST(Quantize, AnErrorBudgetReturnsTheWorstLayersToFloat) {
  // Parameters and an input of any shape, as in a graph that a program builds. The first layer
  // makes one channel huge and the second ignores it, so its input's scale is too coarse.
  HostTensorND spreading = noise({8, 8}, 1);
  HostTensorND ignoring = noise({8, 8}, 2);
  for (int i = 0; i < 8; ++i) {
    spreading.ptr<float>()[ptrdiff_t{8} * i] *= 300;
    ignoring.ptr<float>()[i] = 0;
  }
  ComputingGraph graph;
  SymbolVar y = opr::Host2DeviceCopy::make(graph, HostTensorGenerator<>()({4, 8}), "x");
  int count = 0;
  for (const HostTensorND& weights : {spreading, ignoring, noise({8, 8}, 3)}) {
    y = opr::MatrixMul::make(y, opr::SharedDeviceTensor::make(graph, weights), {}, cat(++count));
  }
  const Network network = Network::of({y});
  const HostTensorND x = noise({32, 8}, 4);
  const auto dropped = [&](double budget) {
    const Quantized result = quantize(network, {.error_budget = budget}, rows_for(network, x));
    EXPECT_LE(relative_error(output_of(network, x), output_of(result.network, x)), budget + 1e-5);
    return layers_in(result, State::OverBudget);
  };
  EXPECT_THAT(dropped(10), IsEmpty());
  EXPECT_THAT(dropped(0.05), ElementsAre("2"));
  EXPECT_THAT(dropped(0), SizeIs(3));
}

TEST(Quantize, DynamicScalesFitEachToken) {
  const Network network = token_network();
  const Network real = quantize(network, {.dynamic = true}).network;
  const Network simulated = quantize(network, {.dynamic = true, .do_simulation = true}).network;
  EXPECT_THAT(int8_weights(real), ElementsAre("tokens", "up.weight", "down.weight"));
  const auto ids = HostTensorND::of<int64_t>({1, 4}, {0, 5, 63, 17});
  const auto small_tokens = [&](const Network& model, int level) {
    const std::vector<float> y = output_of(model, ids, level).to_vector<float>();
    return HostTensorND::of<float>({96}, {y.begin() + 32, y.end()});
  };
  const ScratchFolder folder;
  write_network(real, folder / "model.onnx");
  const Network exported = read_network(folder / "model.onnx");
  EXPECT_THAT(nodes_of(exported, "Dequantize"), SizeIs(3));
  for (const int level : {0, 2}) {
    EXPECT_LT(relative_error(small_tokens(exported, level), small_tokens(real, level)), 0.002);
    EXPECT_LT(relative_error(small_tokens(network, 0), small_tokens(real, level)), 0.02);
    EXPECT_LT(relative_error(small_tokens(simulated, level), small_tokens(real, level)), 0.002);
  }
}

TEST(Calibration, FillsAFixedBatchAndJoinsSamplesOfOneName) {
  ComputingGraph graph;
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, {DType::Float32, {2}}, "x");
  const Samples first(HostTensorND::of<float>({3}, {1, 2, 3}));
  const Samples second(HostTensorND::of<float>({2}, {4, 5}));
  const Calibration calibration = Calibration::of(Network::of({x}), {{"x", first}, {"x", second}});
  ASSERT_EQ(calibration.size, 3);
  EXPECT_THAT(calibration.inputs(1)["x"].to_vector<float>(), ElementsAre(3, 1));
  EXPECT_THAT(calibration.inputs(2)["x"].to_vector<float>(), ElementsAre(4, 5));
  const Network two = Network::of({x + opr::Host2DeviceCopy::make(graph, x.type(), "z")});
  EXPECT_THAT(error_of([&] { Calibration::of(two, {{"x", first}, {"z", second}}); }),
              HasSubstr("as many calibration samples for 'z' as for 'x'"));
}

}  // namespace
}  // namespace graft::test
