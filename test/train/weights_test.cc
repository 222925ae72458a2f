// Which tensors training changes, and which it replaces.
#include <cmath>

#include "graft/graph/text_form.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/cast.h"
#include "graft/opr/convolution.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/layer_norm.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/reduce.h"
#include "graft/opr/softmax.h"
#include "graft/test/scratch_folder.h"
#include "graft/test/train/small_classifier.h"

namespace graft::train {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;
using testing::UnorderedElementsAre;

constexpr Optimizer descent{.rule = Optimizer::Rule::Sgd, .learning_rate = 0.05};

std::vector<std::string> names(const Network& network, const TrainOptions& options = {}) {
  std::vector<std::string> found;
  for (const NamedTensor& weight : Trainer(network, options).weights()) {
    found.push_back(weight.name);
  }
  return found;
}

TEST(Weights, AreChosenByTheirNamesOrThoseOfTheirNodes) {
  const Network network = small_classifier();
  EXPECT_THAT(names(network), UnorderedElementsAre("conv.weight", "norm.weight", "norm.bias",
                                                   "dense.weight", "dense.bias"));
  EXPECT_THAT(names(network, {.trained = {"norm.*"}}), ElementsAre("norm.weight", "norm.bias"));
  EXPECT_THAT(names(network, {.frozen = {"/*", "*.bias"}}), ElementsAre("dense.weight"));
  EXPECT_THAT([&] { names(network, {.frozen = {"dense.wieght"}}); },
              fails_with<Error>("'dense.weight'?"));
  EXPECT_THAT([&] { names(network, {.frozen = {"*"}}); }, fails_with<Error>("nothing to train"));
}

TEST(Weights, LeaveOutMasksEpsilonsAndStatistics) {
  const Network network = of_one_input({Dim(), 2, 2}, [](SymbolVar x) {
    const auto named = [&](const std::string& name, const TensorShape& shape,
                           const std::vector<float>& values) {
      return constant(x.graph(), name, HostTensorND::of(shape, values));
    };
    const SymbolVar deviation = opr::sqrt(named("variance", {2}, {2, 3}) + named("eps", {}, {1}));
    SymbolVar y = (x - named("mean", {2}, {1, 2})) * (named("gain", {2}, {1, 1}) / deviation);
    y = y * named("factor", {1}, {3}) + named("causal", {2, 2}, {0, -1e9, 0, 0});
    y = y * named("triangle", {2, 2}, {1, 0, 1, 1}) +
        named("/norm/Constant_2_output_0", {2}, {0, 0});
    y = y + opr::Gather::make(named("positions", {3, 2}, {1, 2, 3, 4, 5, 6}),
                              opr::integers(x.graph(), {0, 1}));
    const SymbolVar half = constant(x.graph(), "half", HostTensorND::zeros({2}, DType::Float16));
    y = opr::MatrixMul::make(y, opr::Cast::make(half, DType::Float32).reshape(TensorShape{2, 1}));
    return y + named("bias", {1}, {0});
  });
  EXPECT_THAT(names(network), UnorderedElementsAre("gain", "positions", "half", "bias"));
  EXPECT_THAT(names(network, {.trained = {"factor", "p*"}}),
              UnorderedElementsAre("factor", "positions"));
}

TEST(Weights, LeaveOutTheOnesAndZerosThatAnExporterGivesAGroupNormalization) {
  const Network network = of_one_input({1, 4, 3}, [](SymbolVar x) {
    const auto filled = [&](const std::string& name, const TensorShape& shape, double value) {
      return constant(x.graph(), name, HostTensorND::full(shape, value));
    };
    const TensorShape column{2, 1};
    SymbolVar y = opr::LayerNorm::make(x.reshape(TensorShape{2, 6}), {}, {}, {});
    y = y.reshape(TensorShape{1, 2, 6}) * filled("val_1", {2}, 1).reshape(column) +
        filled("val_2", {2}, 0).reshape(column);
    y = y.reshape(TensorShape{1, 4, 3}) * filled("val_3", {4, 1}, 1) + filled("val_4", {4, 1}, 0);
    return opr::MatrixMul::make(y, filled("val_5", {3, 2}, 1)) + filled("val_6", {2}, 0);
  });
  EXPECT_THAT(names(network), UnorderedElementsAre("val_3", "val_4", "val_5", "val_6"));
}

TEST(Weights, ThatAreUntrainedAndSharedByLayersGetAWarning) {
  const auto warning_for = [](const HostTensorND& value) {
    const Network network = of_one_input({Dim(), 2}, [&](SymbolVar x) {
      const SymbolVar scale = constant(x.graph(), "scale", value);
      return opr::LayerNorm::make(opr::LayerNorm::make(x, scale, {}, {}, "a"), scale, {}, {}, "b");
    });
    std::string warning;
    names(network, {.warn = [&](const std::string& text) { warning = text; }});
    return warning;
  };
  EXPECT_THAT(warning_for(HostTensorND::full({2}, 1)), HasSubstr("2 nodes read the untrained"));
  EXPECT_EQ(warning_for(wave({2}, 0)), "");
}

TEST(Weights, ThatAFileTiesToStatisticsPartFromThem) {
  const Network network = of_one_input({Dim(), 2}, [](SymbolVar x) {
    const SymbolVar ones = constant(x.graph(), "ones", HostTensorND::full({2}, 1));
    const SymbolVar zeros = constant(x.graph(), "zeros", HostTensorND::zeros({2}));
    return opr::BatchNorm::make(x, ones, zeros, zeros, ones, {.epsilon = 0});
  });
  Trainer trainer(network);
  const NamedTensors x = {{"x", HostTensorND::of<float>({2, 2}, {9, 19, 11, 21})}};
  trainer.step({x, HostTensorND::of<int>({2}, {0, 1})}, 0);
  const float deviation = std::sqrt(0.9F + 0.1F * 2);
  EXPECT_THAT(
      Model(trainer.trained()).run(x)[0].to_vector<float>(),
      Pointwise(FloatNear(1e-5F), {8 / deviation, 17 / deviation, 10 / deviation, 19 / deviation}));
}

TEST(Statistics, OfALayerThatIsCalledTwiceAreUpdatedByEachCallInTurn) {
  const Network network = of_one_input({Dim(), 1}, [](SymbolVar x) {
    const auto stored = [&](const std::string& name, float value) {
      return constant(x.graph(), name, HostTensorND::full({1}, value));
    };
    const SymbolVarArray layer = {stored("scale", 3), stored("bias", 5), stored("mean", 0),
                                  stored("variance", 1)};
    for (int call = 0; call < 2; ++call) {
      x = opr::BatchNorm::make(x, layer[0], layer[1], layer[2], layer[3], {.epsilon = 0});
    }
    return x;
  });
  const HostTensorND x = HostTensorND::of<float>({2, 1}, {9, 11});
  for (const int level : {0, 2}) {
    Trainer trainer(network, {.loss = Loss::L1, .compile = {.graph_opt_level = level}});
    trainer.step({{{"x", x}}, x}, 0);
    // The first call sees 9 and 11, and the second 2 and 8.
    const float mean = 0.9F * (0.1F * 10) + 0.1F * 5;
    const float variance = 0.9F * (0.9F + 0.1F * 2) + 0.1F * 18;
    const auto layer = [&](float value) { return (value - mean) / std::sqrt(variance) * 3 + 5; };
    EXPECT_THAT(Model(trainer.trained()).run({{"x", x}})[0].to_vector<float>(),
                Pointwise(FloatNear(1e-4F), {layer(layer(9)), layer(layer(11))}));
  }
}

TEST(Weights, ThatAreParametersAlreadyAreTrainedInPlace) {
  const Network network = of_one_input({Dim()}, [](SymbolVar x) {
    return x * opr::SharedDeviceTensor::make(x.graph(), HostTensorND::zeros({}), "slope");
  });
  const HostTensorND one = HostTensorND::full({1}, 1);
  Trainer(network, {.loss = Loss::L1, .optimizer = descent}).step({{{"x", one}}, one});
  EXPECT_FLOAT_EQ(*Model(network).run({{"x", one}})[0].ptr<float>(), 0.05F);
}

TEST(FrozenLayers, KeepTheirValuesAndAreFusedAsInInference) {
  Trainer trainer(small_classifier(), {.optimizer = descent, .trained = {"dense.*"}});
  trainer.step(batch_of(0));
  const Network trained = trainer.trained();
  EXPECT_TRUE(trained.find("conv.weight").constant()->identical_to(wave({2, 1, 3, 3}, 1)));
  EXPECT_TRUE(trained.find("norm.variance").constant()->identical_to(wave({2}, 5, 1)));
  EXPECT_FALSE(trained.find("dense.bias").constant()->identical_to(wave({3}, 7)));
  const Model& step = trainer.compiled_step(batch_of(0)).first;
  const std::string text = text_form(step.clone().context().executable()->network());
  EXPECT_THAT(text, HasSubstr("ConvBias"));
  EXPECT_THAT(text, Not(HasSubstr("BatchNorm")));
  EXPECT_THAT(text, Not(HasSubstr("ConvolutionBackward")));
}

TEST(NewHead, ReplacesADenseLayerAndIsNeverFrozen) {
  const auto ending = [](SymbolVar y) { return opr::Softmax::make(y.reshape(TensorShape{1, 3})); };
  Trainer trainer(small_classifier({1, 0, ending}), {.classes = 5, .frozen = {"*"}});
  const NamedTensors head = trainer.weights();
  EXPECT_EQ(head.size(), 2);
  EXPECT_EQ(head["dense.weight"].shape(), (TensorShape{5, 32}));
  EXPECT_THAT(head["dense.weight"].to_vector<float>(), testing::Each(FloatNear(0, 0.177F)));
  EXPECT_EQ(head["dense.bias"].to_vector<float>(), std::vector<float>(5));
  EXPECT_NEAR(trainer.step({batch_of(0, 2).inputs, HostTensorND::of<int>({2}, {4, 3})}),
              std::log(5), 0.3);
  EXPECT_EQ(Model(trainer.trained()).run(batch_of(0, 1).inputs)[0].shape(), (TensorShape{1, 5}));
}

TEST(NewHead, ReplacesAConvolutionBeforePooling) {
  for (const int old_classes : {1, 3}) {
    const Network network = of_one_input({Dim(), 1, 4, 4}, [&](SymbolVar x) {
      const SymbolVar w = constant(x.graph(), "w", wave({old_classes, 1, 1, 1}, 0));
      const SymbolVar b = constant(x.graph(), "b", wave({old_classes}, 1));
      return opr::reduce_mean(
          opr::relu(opr::Convolution::make(x, w) + b.reshape(TensorShape{old_classes, 1, 1})),
          {2, 3});
    });
    Trainer trainer(network, {.classes = 7});
    EXPECT_EQ(trainer.weights()["b"].shape(), (TensorShape{7, 1, 1}));
    EXPECT_EQ(Model(trainer.trained()).run(batch_of(0).inputs)[0].shape(), (TensorShape{6, 7}));
  }
}

TEST(NewHead, NeedsOneLastLayer) {
  const auto joined = [](SymbolVar y) { return y + opr::relu(y); };
  EXPECT_THAT([&] { Trainer(small_classifier({.ending = joined}), {.classes = 2}); },
              fails_with<Error>("joins several layers"));
  EXPECT_THAT([] { Trainer(of_one_input({2}, opr::relu), {.classes = 2}); },
              fails_with<Error>("no matrix product"));
}

}  // namespace
}  // namespace graft::train
