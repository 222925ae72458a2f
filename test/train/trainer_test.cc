#include <cmath>
#include <sstream>

#include "graft/opr/arithmetic.h"
#include "graft/opr/concat.h"
#include "graft/opr/io.h"
#include "graft/opr/random.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/resize.h"
#include "graft/opr/slice.h"
#include "graft/opr/softmax.h"
#include "graft/opr/transpose.h"
#include "graft/test/scratch_folder.h"
#include "graft/test/train/small_classifier.h"

namespace graft::train {
namespace {

using Rule = Optimizer::Rule;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

constexpr Optimizer sgd{.rule = Rule::Sgd, .learning_rate = 0.05};
constexpr Optimizer adam{.learning_rate = 0.02};
constexpr int nr_steps = 6;

auto refuses(const std::string& text) { return fails_with<Error>(text); }

std::vector<float> pytorch(const std::string& name) {
  std::istringstream lines(read_file("test/train/data/pytorch_steps.txt"));
  for (std::string first; lines >> first;) {
    std::string rest;
    std::getline(lines, rest);
    std::istringstream numbers(rest);
    if (first == name) return {std::istream_iterator<float>(numbers), {}};
  }
  fail("there is no case ", name);
}

struct Case {
  std::string name;
  TrainOptions options;
  bool has_targets = false;
  RateSchedule schedule;
  Variation variation;
};

void expect_steps_of_pytorch(const Case& given) {
  const auto batch = [&](int step) {
    Batch made = batch_of(step);
    if (given.has_targets) made.labels = wave({6, 3}, 20 + step, 0.5);
    return made;
  };
  for (const int level : {0, 2}) {
    TrainOptions options = given.options;
    options.compile.graph_opt_level = level;
    options.compile.poison_memory = true;
    Trainer trainer(small_classifier(given.variation), options);
    std::vector<float> numbers;
    numbers.reserve(nr_steps);
    for (int i = 0; i < nr_steps; ++i) numbers.push_back(trainer.step(batch(i), given.schedule(i)));
    numbers.push_back(static_cast<float>(trainer.evaluate(batch(0)).loss));
    std::ranges::copy(trainer.weights()["conv.weight"].to_vector<float>(),
                      std::back_inserter(numbers));
    EXPECT_THAT(numbers, Pointwise(FloatNear(1e-5F), pytorch(given.name)))
        << given.name << " at level " << level;
  }
}

TEST(Steps, OfEachOptimizerAreThoseOfPyTorch) {
  const std::map<std::string, Optimizer> optimizers = {
      {"sgd", sgd},
      {"plain_sgd", {.rule = Rule::Sgd, .learning_rate = 0.05, .momentum = 0}},
      {"nesterov", {Rule::Sgd, 0.05, 0.1, 0, 0.9, true}},
      {"adam", adam},
      {"adam_decay", {.learning_rate = 0.02, .weight_decay = 0.1, .beta1 = 0.8, .beta2 = 0.9}},
      {"adamw", {.rule = Rule::AdamW, .learning_rate = 0.02, .weight_decay = 0.1, .epsilon = 1e-3}},
  };
  for (const auto& [name, optimizer] : optimizers) {
    expect_steps_of_pytorch({name, {.optimizer = optimizer}});
  }
}

TEST(Steps, OfEachLossAreThoseOfPyTorch) {
  expect_steps_of_pytorch({"probabilities", {.optimizer = adam}, true});
  expect_steps_of_pytorch({"binary", {.loss = Loss::BinaryCrossEntropy, .optimizer = adam}, true});
  expect_steps_of_pytorch({"mse", {.loss = Loss::MeanSquaredError, .optimizer = sgd}, true});
  expect_steps_of_pytorch({"l1", {.loss = Loss::L1, .optimizer = sgd}, true});
  const auto squares = [](SymbolVar y, SymbolVar t) { return opr::reduce_mean((y - t) * (y - t)); };
  expect_steps_of_pytorch({"mse", {.custom_loss = squares, .optimizer = sgd}, true});
}

TEST(Steps, WithClippingAccumulationAScheduleOrFrozenStatisticsAreThoseOfPyTorch) {
  constexpr Optimizer clipped{.rule = Rule::Sgd, .learning_rate = 0.05, .clip_norm = 0.5};
  expect_steps_of_pytorch({"clipped", {.optimizer = clipped}});
  expect_steps_of_pytorch({"accumulated", {.optimizer = clipped, .micro_batch = 3}});
  expect_steps_of_pytorch({"scheduled", {.optimizer = adam}, false, {2, nr_steps}});
  for (const int64_t piece : {0, 4}) {
    expect_steps_of_pytorch(
        {"frozen_statistics", {.optimizer = sgd, .frozen_statistics = true, .micro_batch = piece}});
  }
}

TEST(Steps, AloneAreHeldToTheMemoryBudget) {
  Trainer trainer(small_classifier({.batch_size = 1}), {.compile = {.activation_budget = 1}});
  EXPECT_EQ(trainer.evaluate(batch_of(0)).loss,
            Trainer(small_classifier({.batch_size = 1})).evaluate(batch_of(0)).loss);
  EXPECT_THAT([&] { trainer.step(batch_of(0)); }, refuses("activation budget"));
}

TEST(Steps, SeeThroughAFinalSoftmaxOrSigmoid) {
  const auto softmax = [](SymbolVar y) {
    return opr::Softmax::make(y, {.axis = 1}).reshape(opr::integers(y.graph(), {-1, 3, 1, 1}));
  };
  expect_steps_of_pytorch({"sgd", {.optimizer = sgd}, false, {}, {.ending = softmax}});
  expect_steps_of_pytorch({"binary",
                           {.loss = Loss::BinaryCrossEntropy, .optimizer = adam},
                           true,
                           {},
                           {.ending = opr::sigmoid}});
}

TEST(Steps, SeeThroughASoftmaxOrSigmoidBetweenTranspositions) {
  const auto turned = [](SymbolVar y) { return opr::Transpose::make(y, {1, 0}); };
  const auto softmax = [&](SymbolVar y) {
    return turned(opr::Softmax::make(turned(y), {.axis = 0}));
  };
  const auto sigmoid = [&](SymbolVar y) { return turned(opr::sigmoid(turned(y))); };
  expect_steps_of_pytorch({"sgd", {.optimizer = sgd}, false, {}, {.ending = softmax}});
  expect_steps_of_pytorch({"binary",
                           {.loss = Loss::BinaryCrossEntropy, .optimizer = adam},
                           true,
                           {},
                           {.ending = sigmoid}});
}

TEST(Steps, SeeThroughASoftmaxOrSigmoidThatIsSlicedOrAveraged) {
  using Function = std::function<SymbolVar(SymbolVar)>;
  const Function sliced = [](SymbolVar y) { return opr::Slice::make(y, {{.axis = 2, .end = 1}}); };
  const Function averaged = [](SymbolVar y) { return opr::reduce_mean(y, {2}); };
  const auto twice = [](SymbolVar y) {
    const SymbolVar column = opr::Unsqueeze::make(y, std::vector<int64_t>{2});
    return opr::Concat::make({column, column}, 2);
  };
  for (const Function& tail : {sliced, averaged}) {
    const auto softmax = [&](SymbolVar y) { return tail(opr::Softmax::make(twice(y), {1})); };
    const auto sigmoid = [&](SymbolVar y) { return tail(opr::sigmoid(twice(y))); };
    expect_steps_of_pytorch({"sgd", {.optimizer = sgd}, false, {}, {.ending = softmax}});
    const TrainOptions binary{.loss = Loss::BinaryCrossEntropy, .optimizer = adam};
    expect_steps_of_pytorch({"binary", binary, true, {}, {.ending = sigmoid}});
  }
}

TEST(Steps, RefuseToTakeTheOtherLossesProbabilitiesForScores) {
  Trainer of_sigmoid(small_classifier({.ending = opr::sigmoid}));
  EXPECT_THAT([&] { of_sigmoid.step(batch_of(0)); }, refuses("use binary cross-entropy"));
  const auto softmax = [](SymbolVar y) { return opr::Softmax::make(y, {.axis = 1}); };
  Trainer of_softmax(small_classifier({.ending = softmax}), {.loss = Loss::BinaryCrossEntropy});
  const Batch batch{batch_of(0).inputs, wave({6, 3}, 0, 0.5)};
  EXPECT_THAT([&] { of_softmax.step(batch); }, refuses("use cross-entropy"));
}

TEST(Steps, TakeWholeBatchesThoughTheFileFixesAnotherSize) {
  for (const int64_t size : {1, 4}) {
    expect_steps_of_pytorch({"sgd", {.optimizer = sgd}, false, {}, {.batch_size = size}});
  }
}

// On a larger batch, the first refuses to run and the second gives other numbers.
TEST(Steps, TakeOneSampleAtATimeWhereTheModelNeedsThat) {
  using Ending = std::function<SymbolVar(SymbolVar)>;
  const Ending joined = [](SymbolVar y) {
    const SymbolVar zero = opr::ImmutableTensor::make(y.graph(), HostTensorND::zeros({1, 1}));
    return opr::Slice::make(opr::Concat::make({y, zero}, 1), {{.axis = 1, .end = 3}});
  };
  const Ending mixed = [](SymbolVar y) { return (y + opr::reduce_mean(y, {0}, true)) / 2; };
  for (const Ending& ending : {joined, mixed}) {
    std::string warning;
    const auto warn = [&](const std::string& text) { warning = text; };
    expect_steps_of_pytorch(
        {"frozen_statistics", {.optimizer = sgd, .warn = warn}, false, {}, {1, 0, ending}});
    EXPECT_THAT(warning, HasSubstr("only works on batches of 1"));
  }
  Trainer of_four(small_classifier({4, 0, mixed}), {.warn = nullptr});
  EXPECT_THAT([&] { of_four.step(batch_of(0)); }, refuses("a multiple of that, got 6"));
}

TEST(Steps, ChangeNothingAtALossThatIsNotFinite) {
  for (const int64_t piece : {0, 3}) {
    Trainer trainer(small_classifier(), {.micro_batch = piece});
    const std::vector<float> before = all_weights(trainer.network());
    Batch batch = batch_of(0);
    batch.inputs = {{"x", HostTensorND::full({6, 1, 4, 4}, INFINITY)}};
    EXPECT_FALSE(std::isfinite(trainer.step(batch)));
    EXPECT_EQ(all_weights(trainer.network()), before);
    EXPECT_EQ(trainer.nr_steps(), 0);
  }
}

TEST(Steps, RefuseWhatDoesNotFit) {
  Trainer trainer(small_classifier());
  const auto with_labels = [&](const HostTensorND& labels) {
    return [&trainer, labels] { trainer.step({batch_of(0, 2).inputs, labels}); };
  };
  EXPECT_THAT(with_labels(HostTensorND::of<int>({2}, {0, 3})), refuses("got 3 in sample 1"));
  EXPECT_THAT(with_labels(HostTensorND::of<int>({2}, {-1, 0})), refuses("from 0 to 2"));
  EXPECT_THAT(with_labels(HostTensorND::of<float>({2}, {0, 0.5})), refuses("got 0.5"));
  EXPECT_THAT(with_labels(HostTensorND::full({2, 3}, 2)), refuses("from 0 to 1"));
  EXPECT_THAT(with_labels(HostTensorND::zeros({3})), refuses("2 samples of 'x', got 3"));
  EXPECT_THAT(with_labels(HostTensorND::zeros({2, 2})), refuses("labels of the shape [2, 2]"));
  EXPECT_THAT([&] { trainer.step(batch_of(0, 0)); }, refuses("an empty one"));
  const Batch too_wide{{{"x", wave({2, 1, 4, 5}, 0)}}, batch_of(0, 2).labels};
  EXPECT_THAT([&] { trainer.step(too_wide); }, refuses("float32[samples, 1, 4, 4]"));
  EXPECT_THAT([] { Trainer(small_classifier(), {.optimizer = {.beta1 = 1}}); }, refuses("beta1"));
}

TEST(Steps, TrainTwoParametersOfOneNameInPlace) {
  ComputingGraph graph;
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, {DType::Float32, {Dim(), 1}}, "x");
  const SymbolVar a = opr::SharedDeviceTensor::make(graph, HostTensorND::zeros({1}), "w");
  const SymbolVar b = opr::SharedDeviceTensor::make(graph, HostTensorND::zeros({1}), "w");
  Trainer trainer(
      Network::of({x * a + b}),
      {.loss = Loss::MeanSquaredError, .optimizer = {.rule = Rule::Sgd, .learning_rate = 0.25}});
  trainer.step({{{"x", HostTensorND::full({1, 1}, 3)}}, HostTensorND::full({1, 1}, 2)});
  const auto value = [](SymbolVar parameter) {
    const Weight& weight = parameter.owner().cast_final_safe<opr::SharedDeviceTensor>().weight();
    return *weight.value().ptr<float>();
  };
  // The loss is (3 a + b - 2)^2, whose slopes at 0 are -12 and -4.
  EXPECT_FLOAT_EQ(value(a), 3);
  EXPECT_FLOAT_EQ(value(b), 1);
}

TEST(Evaluation, FollowsTheStepsWhileASnapshotDoesNot) {
  Trainer trainer(small_classifier({.dropout = 0.5}), {.optimizer = sgd});
  Model live(trainer.network());
  Model snapshot(trainer.trained());
  const auto scores = [](Model& model) {
    return model.run(batch_of(0).inputs)[0].to_vector<float>();
  };
  const std::vector<float> before = scores(snapshot);
  for (int step = 0; step < 3; ++step) {
    Model present(trainer.trained());
    EXPECT_THAT(scores(live), Pointwise(FloatNear(1e-5F), scores(present)));
    trainer.step(batch_of(step, 6 - step));
  }
  EXPECT_THAT(scores(live), Not(Pointwise(FloatNear(1e-2F), before)));
  EXPECT_EQ(scores(snapshot), before);
}

TEST(Evaluation, CountsRightAnswersAlongTheAxisThatTheLabelsLack) {
  const Network network = of_one_input({Dim(), 2, 3}, [](SymbolVar x) {
    return x + constant(x.graph(), "bias", HostTensorND::zeros({3}));
  });
  Trainer trainer(network);
  const NamedTensors x = {{"x", HostTensorND::of<float>({1, 2, 3}, {0, 1, 2, 5, 0, 0})}};
  EXPECT_EQ(trainer.evaluate({x, HostTensorND::of<int>({1, 2}, {2, 1})}).accuracy, 0.5);
  EXPECT_EQ(trainer.evaluate({x, HostTensorND::of<int>({1, 3}, {1, 0, 0})}).accuracy, 1);
}

TEST(Evaluation, TakesResizedProbabilitiesAsTheyAre) {
  const Network network = of_one_input({Dim(), 2, 1, 2}, [](SymbolVar x) {
    const SymbolVar y = x + constant(x.graph(), "bias", HostTensorND::zeros({2, 1, 1}));
    return opr::Resize::to_sizes(opr::Softmax::make(y, {1}), {1},
                                 {.mode = opr::Resize::Mode::Linear, .axes = {3}});
  });
  const NamedTensors x = {{"x", HostTensorND::of<float>({1, 2, 1, 2}, {0, std::log(9.F), 0, 0})}};
  const Score score = Trainer(network).evaluate({x, HostTensorND::zeros({1, 1, 1}, DType::Int64)});
  EXPECT_NEAR(score.loss, -std::log((0.5 + 0.9) / 2), 1e-6);
}

TEST(Dropout, DropsItsShareBySeedAndStepHoweverTheBatchIsDivided) {
  const Network network = of_one_input({Dim(), 1000}, [](SymbolVar x) {
    const SymbolVar y = x * constant(x.graph(), "gain", HostTensorND::full({1000}, 1));
    return opr::Dropout::make(y, x.make_scalar(0.2))[0];
  });
  const Batch ones{{{"x", HostTensorND::full({40, 1000}, 1)}}, HostTensorND::full({40, 1000}, 1)};
  const auto losses = [&](uint64_t seed, int64_t piece) {
    Trainer trainer(network, {.loss = Loss::MeanSquaredError, .micro_batch = piece, .seed = seed});
    EXPECT_EQ(trainer.evaluate(ones).loss, 0);
    return std::vector{trainer.step(ones, 0), trainer.step(ones, 0)};
  };
  const std::vector<float> first = losses(1, 0);
  // A fifth is off by 1, and the rest by a quarter.
  EXPECT_NEAR(first[0], 0.2 + 0.8 / 16, 0.01);
  EXPECT_NE(first[0], first[1]);
  EXPECT_EQ(losses(1, 0), first);
  EXPECT_NE(losses(2, 0), first);
  EXPECT_THAT(losses(1, 7), Pointwise(FloatNear(1e-6F), first));
}

}  // namespace
}  // namespace graft::train
