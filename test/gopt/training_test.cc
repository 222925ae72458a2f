// The passes that work on a training step: fused normalization, and recomputation.
#include <gmock/gmock.h>

#include "graft/graph/context.h"
#include "graft/opr/add_update.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/grad.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/optimizer_step.h"
#include "graft/opr/pooling.h"
#include "graft/opr/random.h"
#include "graft/opr/reduce.h"
#include "graft/opr/selection.h"
#include "test/gopt/pass_fixture.h"

namespace graft {
namespace {

using Mode = opr::Elemwise::Mode;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t channels = 9;

SymbolVar rectified(SymbolVar x) { return opr::Elemwise::make({x}, Mode::Relu); }

class Training : public PassFixture {
 protected:
  void SetUp() override { weights_are_parameters = true; }

  // A convolution and a normalization by the batch, whose running variance goes into `effects`.
  SymbolVar layer(SymbolVar x) {
    const SymbolVar variance = weight({channels}, 0.5, 2);
    const SymbolVarArray in = {conv(x, channels, channels), weight({channels}), weight({channels}),
                               weight({channels})};
    const auto norm = opr::BatchNormTraining::make(in[0], in[1], in[2], in[3], variance);
    trained.insert(trained.end(), {in[0].owner().input(1), in[1], in[2]});
    effects.push_back(opr::AddUpdate::make(variance, norm.running_variance, {.alpha = 0}));
    return norm.y;
  }

  // The nodes that compute `y`, `more` and the gradients of a sum that reads all of them.
  std::string step(SymbolVar y, const SymbolVarArray& more = {}) {
    SymbolVar loss = opr::reduce_sum(y * y);
    for (const SymbolVar other : more) loss = loss + opr::reduce_sum(other * other);
    SymbolVarArray outputs = grad(loss, std::exchange(trained, {}));
    outputs.push_back(y);
    return optimize(outputs) + " ";
  }

  SymbolVarArray trained;
  SymbolVarArray effects;
};

TEST_F(Training, AClipIsFusedIntoNormalizationBothWays) {
  for (const opr::Elemwise::Param& clip :
       {opr::Elemwise::Param{Mode::Relu}, {Mode::Clip, 0, 0.75}, {Mode::Clip, -0.5, 1}}) {
    const SymbolVar x = input({3, channels, 5, 6}, Shape{Dim(), channels, 5, 6});
    EXPECT_THAT(step(opr::Elemwise::make({layer(x)}, clip)),
                AllOf(HasSubstr("BatchNormClip "), HasSubstr("BatchNormClipBackward"),
                      Not(HasSubstr("BatchNormBackward"))));
  }
}

TEST_F(Training, FrozenStatisticsAreFusedToo) {
  const SymbolVar x = input({2, channels, 5, 6});
  const SymbolVar norm = batch_norm(conv(x, channels, channels), channels);
  trained = {x, norm.owner().input(1), norm.owner().input(2)};
  EXPECT_THAT(step(rectified(norm)), HasSubstr("BatchNormClipBackward"));
}

TEST_F(Training, AResidualIsFusedForwardAndKeepsItsOwnGate) {
  const SymbolVar x = layer(input({2, channels, 5, 6}));
  EXPECT_THAT(step(rectified(layer(x) + x)),
              AllOf(HasSubstr("BatchNormClip "), Not(HasSubstr("BatchNormClipBackward"))));
}

TEST_F(Training, ANormalizationThatIsReadUnclippedOrBroadcastIsLeftAlone) {
  const SymbolVar x = input({2, channels, 5, 6});
  const SymbolVar y = layer(x);
  EXPECT_THAT(step(rectified(y), {y}), Not(HasSubstr("BatchNormClip")));
  EXPECT_THAT(step(layer(x) + input({2, channels, 1, 1})), Not(HasSubstr("BatchNormClip")));
}

TEST_F(Training, MaxPoolingMovesBeforeTheNormalization) {
  const SymbolVar x = input({3, channels, 7, 8});
  for (const opr::Pooling::Param& window :
       {opr::Pooling::Param{.window = {2, 2}, .strides = {2}},
        {.window = {3, 3}, .strides = {2}, .pads = {1}, .ceil_mode = true}}) {
    EXPECT_THAT(step(opr::Pooling::make(rectified(layer(x)), window)),
                AllOf(HasSubstr("SignedMaxPooling BatchNormClip "),
                      HasSubstr("PooledBatchNormBackward"), Not(HasSubstr("PoolingBackward"))));
  }
}

TEST_F(Training, PoolingStaysIfItAveragesOrItsInputIsNeeded) {
  const SymbolVar x = input({2, channels, 6, 6});
  const SymbolVar y = rectified(layer(x));
  EXPECT_THAT(step(opr::Pooling::make(y, {.window = {2, 2}}), {y}), Not(HasSubstr("Signed")));
  const opr::Pooling::Param average{.mode = opr::Pooling::Mode::Average, .window = {2, 2}};
  EXPECT_THAT(step(opr::Pooling::make(rectified(layer(x)), average)), Not(HasSubstr("Signed")));
}

TEST_F(Training, AMatrixGetsOneProductOverTheWholeBatchForItsGradient) {
  const auto gradient = [&](const TensorShape& matrix, bool transposed) {
    trained = {weight(matrix)};
    const SymbolVar x = input({3, 2, 5, 7}, Shape{Dim(), 2, 5, 7});
    return step(opr::MatrixMul::make(x, trained[0], {.transpose_b = transposed}));
  };
  EXPECT_THAT(gradient({7, 4}, false), Not(HasSubstr("SumLike")));
  EXPECT_THAT(gradient({4, 7}, true), Not(HasSubstr("SumLike")));
  EXPECT_THAT(gradient({2, 7, 4}, false), HasSubstr("SumLike"));
}

TEST_F(Training, EachGradientIsAppliedBeforeTheNextIsMade) {
  constexpr int64_t width = 512;
  SymbolVar y = input({1, width});
  for (int i = 0; i < 12; ++i) {
    y = opr::MatrixMul::make(y, trained.emplace_back(weight({width, width})));
  }
  const SymbolVar loss = opr::reduce_sum(y);
  const SymbolVarArray gradients = grad(loss, trained);
  for (size_t i = 0; i < trained.size(); ++i) {
    effects.push_back(opr::AddUpdate::make(trained[i], gradients[i]));
  }
  Network network = Network::of(effects);
  for (NamedVar& output : network.outputs) output.discarded = true;
  network.outputs.push_back({"loss", loss});
  Context context(Executable::make(network, {.threads = 1}));
  context.set_input(0, HostTensorND::zeros({1, width}));
  EXPECT_LT(context.statistics().arena_bytes, 3 * width * width * sizeof(float));
}

class Recomputation : public Training {
 protected:
  struct Run {
    size_t arena_bytes;
    size_t nr_steps;
    // The loss and every parameter, after two steps.
    std::vector<HostTensorND> results;
  };

  // Trains a residual network with dropout and a reshape, always from the same start.
  Run train(size_t budget, int level = 2) {
    reset(5);
    const TensorShape shape{4, channels, 16, 16};
    HostTensorND batch(shape);
    random.fill_normal(batch);
    SymbolVar y = input_of(batch);
    for (uint32_t block = 0; block < 12; ++block) {
      y = rectified(layer(rectified(layer(y))) + y);
      if (block % 5 == 1) y = opr::Dropout::make(y, y.make_scalar(0.25), {true, block})[0];
      if (block == 8) y = (y.flatten() * 0.5).reshape(shape);
    }
    const SymbolVar loss = opr::reduce_mean(y * y);
    SymbolVarArray outputs = std::exchange(effects, {});
    outputs.push_back(loss);
    const SymbolVarArray gradients = grad(loss, trained);
    for (size_t i = 0; i < trained.size(); ++i) {
      outputs.push_back(opr::OptimizerStep::make(trained[i], {}, gradients[i],
                                                 {.learning_rate = loss.make_scalar(0.01)}));
    }
    trained.clear();
    const Network network = Network::of(outputs);
    Context context(Executable::make(network, {.graph_opt_level = level,
                                               .threads = 2,
                                               .activation_budget = budget,
                                               .poison_memory = true}));
    context.set_input(0, batch);
    context.run();
    context.run();
    Run run{context.statistics().arena_bytes, context.statistics().nr_steps};
    for (size_t i = 0; i < outputs.size(); ++i) run.results.push_back(context.output(i).clone());
    return run;
  }

  static void expect_same_bits(const Run& a, const Run& b) {
    for (size_t i = 0; i < a.results.size(); ++i) {
      EXPECT_TRUE(a.results[i].identical_to(b.results[i])) << "output " << i;
    }
  }
};

TEST_F(Recomputation, KeepsToTheBudgetWithTheSameBits) {
  for (const int level : {1, 2}) {
    const Run plain = train(0, level);
    EXPECT_EQ(train(plain.arena_bytes, level).nr_steps, plain.nr_steps);
    for (const size_t percent : {80, 55}) {
      const size_t budget = plain.arena_bytes * percent / 100;
      const Run lean = train(budget, level);
      EXPECT_LE(lean.arena_bytes, budget);
      expect_same_bits(plain, lean);
    }
  }
}

TEST_F(Recomputation, ABudgetThatCannotBeMetNamesOneThatCan) {
  std::string message;
  try {
    train(1000);
  } catch (const Error& error) {
    message = error.what();
  }
  ASSERT_THAT(message, AllOf(HasSubstr("cannot be met"), HasSubstr("less than ")));
  const size_t least = std::stoul(message.substr(message.find("less than ") + 10));
  const Run lean = train(least);
  EXPECT_LE(lean.arena_bytes, least);
  expect_same_bits(train(0), lean);
}

TEST_F(Recomputation, NeedsToKnowTheShapes) {
  const SymbolVar x = input({3}, Shape{Dim()});
  const auto compile = [](SymbolVar y) {
    Executable::make(Network::of({y}), {.activation_budget = 1});
  };
  EXPECT_THAT([&] { compile(x * x); },
              testing::ThrowsMessage<Error>(HasSubstr("needs the shape of the input")));
  EXPECT_THAT([&] { compile(opr::NonZero::make(input({3}))); },
              testing::ThrowsMessage<Error>(HasSubstr("do not depend on data")));
}

}  // namespace
}  // namespace graft
