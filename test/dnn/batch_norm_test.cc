#include "graft/dnn/batch_norm.h"

#include <gtest/gtest.h>

#include "graft/dnn/fused_batch_norm.h"
#include "graft/test/kernel_checker.h"
#include "test/dnn/random_layout.h"

namespace graft {
namespace {

using dnn::BatchNorm;
using dnn::BatchNormBackward;
using dnn::BatchNormTraining;
using dnn::Format;

HostTensorND square(const std::vector<float>& values) {
  return HostTensorND::of<float>({1, 2, 2}, values);
}

void positive(HostTensorND& tensor, Random& random) { random.fill_uniform(tensor, 0.1, 3); }

// Calls `check(format, x, per_channel)` on ragged shapes of every rank.
void for_each_layout(const std::function<void(Format, TensorShape, TensorShape)>& check) {
  const std::vector<TensorShape> shapes = {{7, 1},         {35, 19},       {3, 5, 601},
                                           {5, 3, 1, 1},   {2, 16, 7, 32}, {3, 37, 13, 35},
                                           {2, 3, 4, 5, 6}};
  for (const TensorShape& shape : shapes) {
    for (const Format format : {Format::NCHW, Format::NHWC}) {
      check(format, shape, {shape[dnn::channel_axis(format, shape.ndim)]});
    }
  }
}

TEST(BatchNormKernel, NormalizesAlongTheChannelAxisOfItsFormat) {
  const std::vector<HostTensorND> inputs = {square({1, 2, 3, 4}), list({2, 3}), list({10, 20}),
                                            list({1, 2}), list({3, 8})};
  KernelChecker::of<BatchNorm>({Format::NCHW, 1}).run_known(inputs, {square({10, 11, 21, 22})});
  KernelChecker::of<BatchNorm>({Format::NHWC, 1}).run_known(inputs, {square({10, 20, 12, 22})});
}

TEST(BatchNormKernel, TrainingBlendsABiasedOrAnUnbiasedVarianceIntoTheRunningOne) {
  for (const bool unbiased : {false, true}) {
    KernelChecker::of<BatchNormTraining>({.epsilon = 0, .momentum = 0.75, .unbiased = unbiased})
        .run_known({square({1, 3, 0, 8}), list({2, 3}), list({10, 20}), list({6, 0}), list({1, 4})},
                   {square({8, 12, 17, 23}), list({5, 1}),
                    unbiased ? list({1.25, 11}) : list({1, 7}), list({2, 4}), list({1, 16})});
  }
}

TEST(BatchNormKernel, BackwardSubtractsTheShareOfBatchStatisticsOnly) {
  // Normalized, x is -1, -1, 1, 1.
  const auto column = [](const std::vector<float>& values) {
    return list(values).reshaped({4, 1});
  };
  const std::vector<HostTensorND> inputs = {column({4, 0, 0, 0}), column({1, 1, 5, 5}), list({6}),
                                            list({3}), list({4})};
  KernelChecker::of<BatchNormBackward>({.epsilon = 0})
      .run_known(inputs, {column({6, -6, 0, 0}), list({-4}), list({4})});
  KernelChecker::of<BatchNormBackward>({.epsilon = 0, .batch_statistics = false})
      .run_known(inputs, {column({12, 0, 0, 0}), list({-4}), list({4})});
}

TEST(BatchNormKernel, FastInferenceAgrees) {
  for_each_layout([](Format format, TensorShape x, TensorShape c) {
    KernelChecker::of<BatchNorm>({format})
        .set_generator(4, positive)
        .expect_algorithms({"onednn", "simd"})
        .run({x, c, c, c, c}, {x});
  });
}

TEST(BatchNormKernel, FusedPiecesAgree) {
  for_each_layout([](Format format, TensorShape x, TensorShape c) {
    KernelChecker::of<dnn::BatchStatistics>({.format = format, .unbiased = true})
        .expect_algorithms({"simd"})
        .run({x, c, c}, {c, c, c, c});
    const dnn::BatchNormClip::Param clip{{format}, -0.5, 1};
    KernelChecker::of<dnn::BatchNormClip>(clip)
        .set_generator(4, positive)
        .expect_algorithms({"simd"})
        .run({x, c, c, c, c}, {x})
        .run({x, c, c, c, c, x}, {x});
    for (const bool batch_statistics : {true, false}) {
      KernelChecker::of<dnn::BatchNormClipBackward>({clip, batch_statistics})
          .set_generator(5, positive)
          .expect_algorithms({"simd"})
          .run({x, x, c, c, c, c}, {x, c, c});
    }
  });
}

TEST(BatchNormKernel, PoolingBeforeNormalizationAgreesOnTiesAndEverySign) {
  const auto few_values = [](HostTensorND& tensor, Random& random) {
    std::generate_n(tensor.ptr<float>(), tensor.size(),
                    [&] { return static_cast<float>(random.integer(-2, 2)); });
  };
  Random random(1);
  for (int i = 0; i < 12; ++i) {
    dnn::Pooling::Param param{.format = Format::NHWC, .pads = {i % 2}, .ceil_mode = i % 4 == 0};
    TensorShape x{random.integer(1, 4)};
    TensorShape y = x;
    for (int axis = 0; axis <= i % 3; ++axis) {
      param.window.push_back(random.integer(1, 3));
      param.strides.push_back(random.integer(1, 3));
      x.push_back(random.integer(3, 19));
    }
    for (int axis = 0; axis <= i % 3; ++axis) y.push_back(param.output_size(axis, x[axis + 1]));
    const TensorShape c{random.integer(1, 40)};
    x.push_back(c[0]);
    y.push_back(c[0]);
    KernelChecker::of<dnn::SignedMaxPooling>(param)
        .set_generator(1, few_values)
        .expect_algorithms({"simd"})
        .run({x, c}, {y});
    KernelChecker::of<dnn::PooledBatchNormBackward>({param})
        .set_generator(1, few_values)
        .set_generator(2, few_values)
        .set_generator(4, positive)
        .expect_algorithms({"simd"})
        .run({y, x, c, c, c, c, c}, {x});
  }
}

TEST(BatchNormKernel, FastTrainingAgrees) {
  for_each_layout([](Format format, TensorShape x, TensorShape c) {
    KernelChecker::of<BatchNormTraining>({.format = format, .unbiased = true})
        .expect_algorithms({"onednn", "simd"})
        .run({x, c, c, c, c}, {x, c, c, c, c});
  });
}

TEST(BatchNormKernel, FastBackwardAgrees) {
  for_each_layout([](Format format, TensorShape x, TensorShape c) {
    for (const bool batch_statistics : {false, true}) {
      KernelChecker::of<BatchNormBackward>({.format = format, .batch_statistics = batch_statistics})
          .set_generator(4, positive)
          .expect_algorithms({"onednn", "simd"})
          .run({x, x, c, c, c}, {x, c, c});
    }
  });
}

TEST(BatchNormKernel, TheVarianceSurvivesALargeMean) {
  const TensorShape x{5, 9, 9};
  const TensorShape c{9};
  for (const Format format : {Format::NCHW, Format::NHWC}) {
    KernelChecker::of<BatchNormTraining>({format})
        .set_generator(
            0, [](HostTensorND& tensor, Random& random) { random.fill_normal(tensor, 300); })
        .run({x, c, c, c, c}, {x, c, c, c, c});
  }
}

}  // namespace
}  // namespace graft
