#include "graft/dnn/resize.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "graft/dnn/adjoints.h"
#include "graft/dnn/text.h"
#include "graft/test/kernel_checker.h"

namespace graft {
namespace {

using dnn::Resize;
using dnn::ResizeBackward;
using dnn::ResizeOptions;
using Coordinates = dnn::ResizeCoordinates;
using Rounding = dnn::ResizeRounding;
using Values = std::vector<float>;

template <class Op = Resize>
void expect_line(const Resize::Param& param, const Values& x, const Values& y) {
  KernelChecker::of<Op>(param)
      .set_tolerance({.mixed = 1e-6})
      .run_known({HostTensorND::of<float>({x.size()}, x)},
                 {HostTensorND::of<float>({y.size()}, y)});
}

// Resizing this shows the positions that are read.
Values ramp(size_t size) {
  Values values(size);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST(ResizeKernel, NearestRoundsExactHalvesAsAsked) {
  // The positions are 1.17, 4.5, 7.83, 11.17, 14.5 and 17.83.
  expect_line({{.rounding = Rounding::RoundPreferCeil}}, ramp(20), {1, 5, 8, 11, 15, 18});
  expect_line({{.rounding = Rounding::RoundPreferFloor}}, ramp(20), {1, 4, 8, 11, 14, 18});
  expect_line({{.rounding = Rounding::Floor}}, ramp(20), {1, 4, 7, 11, 14, 17});
  expect_line({{.rounding = Rounding::Ceil}}, ramp(20), {2, 5, 8, 12, 15, 18});
}

TEST(ResizeKernel, EachTransformationReadsItsOwnPositions) {
  expect_line({{dnn::ResizeMode::Linear, Coordinates::HalfPixel}}, ramp(2), {0, 0.25, 0.75, 1});
  expect_line({{dnn::ResizeMode::Linear, Coordinates::HalfPixel}}, ramp(4), {1.5});
  expect_line({{dnn::ResizeMode::Linear, Coordinates::PytorchHalfPixel}}, ramp(4), {0});
  expect_line({{dnn::ResizeMode::Linear, Coordinates::AlignCorners}}, ramp(4), {0, 1.5, 3});
  expect_line({{dnn::ResizeMode::Linear, Coordinates::Asymmetric}}, ramp(2), {0, 0.5, 1, 1});
  expect_line({{dnn::ResizeMode::Linear, Coordinates::TfHalfPixelForNn}}, ramp(4), {1, 3});
}

TEST(ResizeKernel, AGivenScaleCountsInsteadOfTheRatioOfSizes) {
  expect_line({{dnn::ResizeMode::Linear, Coordinates::HalfPixel}, {0.5}}, ramp(5), {0.5, 2.5});
  expect_line({{dnn::ResizeMode::Linear, Coordinates::HalfPixelSymmetric}, {0.5}}, ramp(5), {1, 3});
  expect_line({{dnn::ResizeMode::Linear, Coordinates::AlignCorners}, {0.6}}, ramp(4), {0, 3});
}

TEST(ResizeKernel, CroppingFillsWhatLiesOutside) {
  expect_line({{.mode = dnn::ResizeMode::Linear,
                .coordinates = Coordinates::TfCropAndResize,
                .region = {0.375, 1.125},
                .extrapolation_value = 10}},
              ramp(5), {1.5, 2.5, 3.5, 10});
}

TEST(ResizeKernel, CubicWeightsFollowTheCoefficient) {
  // Halfway between elements they are a/8, (4 - a)/8, (4 - a)/8, a/8.
  ResizeOptions options{dnn::ResizeMode::Cubic, Coordinates::Asymmetric};
  expect_line({options}, {0, 32, 0}, {0, 19, 32, 19, 0, -3});
  options.cubic_coefficient = -0.5;
  expect_line({options}, {0, 32, 0}, {0, 18, 32, 18, 0, -2});
  options.exclude_outside = true;
  expect_line({options}, {0, 17, 0}, {0, 9, 17, 9, 0, -17.0 / 8});
}

TEST(ResizeKernel, AntialiasWidensTheFilter) {
  // Halving takes the weights 1, 3, 3, 1.
  expect_line({{.mode = dnn::ResizeMode::Linear, .antialias = true}}, {0, 0, 8, 0, 0, 0},
              {1, 3, 0});
}

TEST(ResizeKernel, AnInfinityReachesOnlyTheOutputsThatWeighIt) {
  expect_line({{dnn::ResizeMode::Linear, Coordinates::Asymmetric}}, {INFINITY, 2, 4},
              {INFINITY, INFINITY, 2, 3, 4, 4});
}

TEST(ResizeKernel, InterpolatesAlongTwoAxes) {
  KernelChecker::of<Resize>({{dnn::ResizeMode::Linear, Coordinates::AlignCorners}})
      .run_known({HostTensorND::of<float>({2, 2}, {0, 2, 4, 10})},
                 {HostTensorND::of<float>({3, 3}, {0, 1, 2, 2, 4, 6, 4, 7, 10})});
}

TEST(ResizeKernel, IntegersAreCopiedExactlyOrRoundedAndSaturated) {
  KernelChecker::of<Resize>().run_known(
      {HostTensorND::of<int64_t>({1}, {INT64_MAX - 1})},
      {HostTensorND::of<int64_t>({2}, {INT64_MAX - 1, INT64_MAX - 1})});
  KernelChecker::of<Resize>({{dnn::ResizeMode::Cubic, Coordinates::Asymmetric}})
      .run_known({HostTensorND::of<uint8_t>({3}, {0, 200, 0})},
                 {HostTensorND::of<uint8_t>({6}, {0, 119, 200, 119, 0, 0})});
}

TEST(ResizeKernel, NearestCopiesBlocksOfIntegers) {
  auto checker = KernelChecker::of<Resize>();
  checker.expect_algorithms({"copies"}).set_tolerance({});
  for (const DType dtype : {DType::Uint8, DType::Int32}) {
    checker.run({{{2, 15, 20, 37}, dtype}}, {{{2, 41, 40, 37}, dtype}});
    checker.run({{{2, 3, 9, 7}, dtype}}, {{{2, 3, 4, 15}, dtype}});
    checker.run({{{3, 5}, dtype}}, {{{3, 5}, dtype}});
  }
}

TEST(ResizeKernel, BackwardReturnsEachGradientByItsWeights) {
  expect_line<ResizeBackward>({{dnn::ResizeMode::Linear}}, {1, 4, 40, 100}, {14, 131});
  expect_line<ResizeBackward>({}, {1, 2}, {1, 0, 2, 0});
  expect_line<ResizeBackward>({}, {}, {0, 0});
}

void check_both_directions(const ResizeOptions& options, const TensorShape& x,
                           const TensorShape& y) {
  SCOPED_TRACE(cat(options.mode, ' ', options.coordinates));
  KernelChecker::of<Resize>({options}).expect_algorithms({"simd"}).run({x}, {y});
  KernelChecker::of<ResizeBackward>({options}).expect_algorithms({"simd"}).run({y}, {x});
}

TEST(ResizeKernel, FastAlgorithmsAgreeOnRandomAxesAndOptions) {
  Random random(1);
  for (int trial = 0; trial < 126; ++trial) {
    ResizeOptions options{.mode = static_cast<dnn::ResizeMode>(trial % 3),
                          .coordinates = static_cast<Coordinates>(trial % 7),
                          .rounding = static_cast<Rounding>(trial % 4),
                          .exclude_outside = random.integer(0, 1) == 1,
                          .antialias = random.integer(0, 1) == 1,
                          .extrapolation_value = 7};
    const int64_t rank = random.integer(1, 4);
    TensorShape x;
    TensorShape y;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t largest = axis + 2 < rank ? 4 : 70 / rank;
      x.push_back(random.integer(1, largest));
      y.push_back(random.integer(0, 2) == 0 ? x[axis] : random.integer(1, largest));
    }
    for (int end = 0; end < 2 * rank && trial % 2 == 0; ++end) {
      options.region.push_back(static_cast<float>(random.uniform(-0.2, 1.2)));
    }
    check_both_directions(options, x, y);
  }
}

TEST(ResizeKernel, FastAlgorithmsAgreeOnImagesAcrossThreads) {
  check_both_directions({dnn::ResizeMode::Nearest}, {1, 10, 11, 67}, {1, 20, 22, 67});
  check_both_directions({dnn::ResizeMode::Linear}, {1, 9, 20, 33}, {1, 9, 50, 70});
  check_both_directions({dnn::ResizeMode::Cubic}, {1, 70, 61, 3}, {1, 31, 83, 3});
  check_both_directions({dnn::ResizeMode::Linear}, {3, 4099}, {7, 4099});
}

}  // namespace
}  // namespace graft
