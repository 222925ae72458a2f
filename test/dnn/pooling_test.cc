#include "graft/dnn/pooling.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "graft/dnn/adjoints.h"
#include "graft/dnn/error.h"
#include "graft/test/kernel_checker.h"

namespace graft {
namespace {

using dnn::Format;
using dnn::Pooling;
using dnn::PoolingBackward;

HostTensorND line(const std::vector<float>& values) {
  return HostTensorND::of<float>({1, 1, values.size()}, values);
}

TensorShape pooled(const Pooling::Param& param, TensorShape shape) {
  for (int i = 0; i < shape.ndim - 2; ++i) {
    int64_t& size = shape[dnn::spatial_axis(param.format, i)];
    size = param.output_size(i, size);
  }
  return shape;
}

// Many ties, and a few NaNs.
void small_integers(HostTensorND& tensor, Random& random) {
  for (float& value : std::span(tensor.ptr<float>(), tensor.size())) {
    value = random.integer(0, 99) == 0 ? NAN : static_cast<float>(random.integer(-5, 2));
  }
}

void check_both_directions(const Pooling::Param& param, const TensorShape& x) {
  SCOPED_TRACE(cat(param.mode, ' ', param.format, ", window ", param.window, ", strides ",
                   param.strides, ", dilations ", param.dilations, ", pads ", param.pads));
  const TensorShape y = pooled(param, x);
  const bool planar = param.format == Format::NCHW || x[x.ndim - 1] == 1;
  const std::string fast = planar ? "planes" : "channels";
  auto forward = KernelChecker::of<Pooling>(param);
  forward.expect_algorithms({fast}).set_generator(0, small_integers).run({x}, {y});
  std::vector<TensorLayout> inputs = {y};
  if (param.mode == dnn::PoolingMode::Max) inputs.emplace_back(x);
  auto backward = KernelChecker::of<PoolingBackward>(param);
  backward.expect_algorithms({fast}).set_generator(1, small_integers).run(inputs, {x});
}

TEST(PoolingKernel, AnAverageInCeilModeCountsPaddingButNotTheOverhang) {
  std::vector<float> values(16);
  std::iota(values.begin(), values.end(), 1);
  const Pooling::Param param{.mode = dnn::PoolingMode::Average,
                             .window = {3, 3},
                             .strides = {2},
                             .pads = {1},
                             .ceil_mode = true};
  EXPECT_EQ(param.output_size(0, 4), 3);
  KernelChecker::of<Pooling>(param).run_known(
      {HostTensorND::of<float>({1, 1, 4, 4}, values)},
      {HostTensorND::of<float>({1, 1, 3, 3},
                               {14.0 / 9, 30.0 / 9, 2, 57.0 / 9, 11, 6, 4.5, 7.5, 4})});
}

TEST(PoolingKernel, PaddingNeitherWinsAMaximumNorEntersAnExclusiveAverage) {
  const HostTensorND x = line({-4, -2, -6});
  KernelChecker::of<Pooling>({.window = {2}, .pads = {1}}).run_known({x}, {line({-4, -2, -2, -6})});
  KernelChecker::of<Pooling>(
      {.mode = dnn::PoolingMode::AverageExcludePadding, .window = {2}, .pads = {1}})
      .run_known({x}, {line({-4, -3, -4, -6})});
}

TEST(PoolingKernel, NanWinsADilatedMaximum) {
  KernelChecker::of<Pooling>({.window = {2}, .dilations = {2}})
      .run_known({line({1, 2, NAN, 4, 5, 3})}, {line({NAN, 4, NAN, 4})});
}

TEST(PoolingKernel, CountsWindowsAsOnnxDoes) {
  const Pooling::Param ceil{.window = {4}, .strides = {4}, .pads = {2}, .ceil_mode = true};
  EXPECT_EQ(ceil.output_size(0, 9), 3) << "a window that starts in the padding is dropped";
  const Pooling::Param halve{.window = {2}, .strides = {2}};
  EXPECT_EQ(halve.output_size(0, 5), 2);
  EXPECT_EQ(halve.output_size(0, 1), 1) << "one clipped window";
  const Pooling::Param same{.window = {3}, .strides = {2}, .padding = dnn::Padding::SAME};
  EXPECT_EQ(same.output_size(0, 7), 4);
  EXPECT_THROW(Pooling::Param{.window = {3}}.output_size(0, 1), Error);
}

TEST(PoolingKernel, TheFirstOfEqualMaximaTakesTheGradient) {
  const HostTensorND x = line({1, 7, 7, 2});
  KernelChecker::of<PoolingBackward>({.window = {2}})
      .run_known({line({1, 10, 100}), x}, {line({0, 11, 100, 0})});
  KernelChecker::of<dnn::MaxPoolingGather>({.window = {2}})
      .run_known({HostTensorND::of<int64_t>({1, 1, 4}, {0, 1, 2, 3}), x},
                 {HostTensorND::of<int64_t>({1, 1, 3}, {1, 1, 2})});
}

TEST(PoolingKernel, AnAverageSharesItsGradient) {
  KernelChecker::of<PoolingBackward>({.mode = dnn::PoolingMode::Average, .window = {2}})
      .run_known({line({2, 20})}, {line({1, 11, 10})});
}

TEST(PoolingKernel, FastAlgorithmsAgreeOnRandomWindows) {
  Random random(1);
  for (int trial = 0; trial < 90; ++trial) {
    const int rank = static_cast<int>(random.integer(1, 3));
    Pooling::Param param{
        .mode = static_cast<dnn::PoolingMode>(trial % 3),
        .format = static_cast<Format>(trial % 2),
        .padding = static_cast<dnn::Padding>(std::max<int64_t>(0, random.integer(-4, 3))),
        .ceil_mode = random.integer(0, 1) == 1};
    const int64_t channels = random.integer(1, rank == 1 ? 80 : 20);
    TensorShape x{random.integer(1, 2)};
    if (param.format == Format::NCHW) x.push_back(channels);
    for (int i = 0; i < rank; ++i) {
      param.window.push_back(random.integer(1, 3));
      param.strides.push_back(random.integer(1, 3));
      param.dilations.push_back(random.integer(1, 2));
      param.pads.insert(param.pads.end(), {random.integer(0, 2), random.integer(0, 2)});
      x.push_back((param.window[i] - 1) * param.dilations[i] +
                  random.integer(1, i + 1 == rank ? 90 / (rank * rank) : 3));
    }
    if (param.format == Format::NHWC) x.push_back(channels);
    check_both_directions(param, x);
  }
}

TEST(PoolingKernel, FastAlgorithmsAgreeAcrossThreads) {
  for (const Format format : {Format::NCHW, Format::NHWC}) {
    for (const dnn::PoolingMode mode : {dnn::PoolingMode::Max, dnn::PoolingMode::Average}) {
      check_both_directions({mode, format, {3, 3}, {2}, {}, {}, {1}}, {1, 35, 14, 70});
      check_both_directions({mode, format, {3, 3}, {2}, {}, {}, {1}}, {1, 5, 23, 16});
    }
  }
}

TEST(PoolingKernel, TakesTheMaximumOfBytes) {
  const Pooling::Param param{.format = Format::NHWC, .window = {3, 2}, .pads = {1}};
  const TensorShape x{2, 4, 5, 291};
  for (const DType dtype : {DType::Int8, DType::Uint8}) {
    KernelChecker::of<Pooling>(param)
        .expect_algorithms({"channels"})
        .run({{x, dtype}}, {{pooled(param, x), dtype}});
  }
}

}  // namespace
}  // namespace graft
