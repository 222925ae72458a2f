// Convolutions whose results are worked out by hand.
#include <gtest/gtest.h>

#include "graft/dnn/convolution.h"
#include "graft/test/kernel_checker.h"
#include "test/dnn/literal_tensors.h"
#include "test/dnn/random_epilogue.h"

namespace graft {
namespace {

using dnn::ConvBias;
using dnn::ConvolutionBackwardData;
using dnn::ConvolutionBackwardFilter;
using dnn::FilterFormat;
using dnn::Format;
using dnn::Padding;

// The default tolerance is far below the distance between the small integers that are expected.
template <class Op>
void expect_result(const typename Op::Param& param, const std::vector<HostTensorND>& inputs,
                   const HostTensorND& expected) {
  KernelChecker::of<Op>(param).run_known(inputs, {expected});
  std::vector<HostTensorND> doubles;
  for (const HostTensorND& input : inputs) doubles.push_back(input.astype(DType::Float64));
  KernelChecker::of<Op>(param).set_tolerance({}).run_known(doubles,
                                                           {expected.astype(DType::Float64)});
}

TEST(ConvolutionValues, CorrelatesWithoutFlippingTheFilter) {
  const auto x = floats({1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  const auto filter = floats({1, 1, 2, 2}, {1, 2, 3, 4});
  expect_result<ConvBias>({}, {x, filter}, floats({1, 1, 2, 2}, {37, 47, 67, 77}));
  expect_result<ConvBias>({{.dilations = {2}}}, {x, filter}, floats({1, 1, 1, 1}, {64}));
  expect_result<ConvBias>({{.strides = {2}, .pads = {1, 0, 0, 1}}}, {x, filter},
                          floats({1, 1, 2, 2}, {11, 9, 67, 33}));
}

TEST(ConvolutionValues, PutsAnOddPaddingOnTheSideAsked) {
  const std::vector inputs{floats({1, 1, 3}, {1, 2, 3}), floats({1, 1, 2}, {1, 10})};
  expect_result<ConvBias>({{.padding = Padding::SAME}}, inputs, floats({1, 1, 3}, {21, 32, 3}));
  expect_result<ConvBias>({{.padding = Padding::SAME_LOWER}}, inputs,
                          floats({1, 1, 3}, {10, 21, 32}));
  expect_result<ConvBias>({{.padding = Padding::VALID}}, inputs, floats({1, 1, 2}, {21, 32}));
}

TEST(ConvolutionValues, ReadsEveryFormat) {
  // Two channels, [1, 2, 3] and [4, 5, 6]; the second output channel picks one element.
  const HostTensorND x[] = {floats({1, 2, 3}, {1, 2, 3, 4, 5, 6}),
                            floats({1, 3, 2}, {1, 4, 2, 5, 3, 6})};
  const HostTensorND filter[] = {floats({2, 2, 2}, {1, 2, 3, 4, 0, 0, 1, 0}),
                                 floats({2, 2, 2}, {1, 0, 3, 1, 2, 0, 4, 0})};
  const HostTensorND y[] = {floats({1, 2, 2}, {37, 47, 4, 5}), floats({1, 2, 2}, {37, 4, 47, 5})};
  for (const int i : {0, 1}) {
    for (const int j : {0, 1}) {
      expect_result<ConvBias>({{static_cast<Format>(i), static_cast<FilterFormat>(j)}},
                              {x[i], filter[j]}, y[i]);
    }
  }
}

TEST(ConvolutionValues, KeepsGroupsApartAndAppliesTheEpilogue) {
  expect_result<ConvBias>({{.groups = 2}, {true, true, dnn::Activation::Relu}},
                          {floats({1, 2, 2}, {1, 2, 3, 4}), floats({2, 1, 1}, {10, -1}),
                           floats({2}, {1, 2}), floats({1, 2, 2}, {0, 1, 5, 1})},
                          floats({1, 2, 2}, {11, 22, 4, 0}));
}

TEST(ConvolutionValues, AnEmptySumGivesZeros) {
  expect_result<ConvBias>({}, {floats({1, 0, 2}, {}), floats({1, 0, 1}, {})},
                          floats({1, 1, 2}, {0, 0}));
  expect_result<ConvolutionBackwardData>({}, {floats({0, 1, 1}, {}), floats({1, 0, 2}, {})},
                                         floats({1, 1, 2}, {0, 0}));
  expect_result<ConvolutionBackwardFilter>({}, {floats({0, 1, 3}, {}), floats({0, 1, 2}, {})},
                                           floats({1, 1, 2}, {0, 0}));
}

TEST(ConvolutionValues, BackwardDataSpreadsTheGradientOverEachWindow) {
  // No window reaches the last element.
  expect_result<ConvolutionBackwardData>({.strides = {2}},
                                         {floats({1, 1, 3}, {1, 2, 3}), floats({1, 1, 2}, {1, 10})},
                                         floats({1, 1, 6}, {1, 2, 13, 20, 30, 0}));
}

TEST(ConvolutionValues, BackwardFilterSumsOverWindowsAndImages) {
  expect_result<ConvolutionBackwardFilter>(
      {.pads = {1, 0}}, {floats({2, 1, 2}, {1, 2, 3, 4}), floats({2, 1, 2}, {1, 10, 2, 20})},
      floats({1, 1, 2}, {70, 107}));
}

TEST(ConvolutionValues, BackwardDataIsZeroWhereNoTapLands) {
  const dnn::Convolution::Param param{.format = Format::NHWC, .strides = {3}, .pads = {1, 1}};
  expect_result<ConvolutionBackwardData>(param, {floats({1, 1, 1}, {2}), floats({1, 2, 1}, {5, 7})},
                                         floats({1, 4, 1}, {0, 0, 14, 0}));
  expect_result<ConvolutionBackwardData>(param, {floats({1, 1, 1}, {2}), floats({1, 1, 1}, {5})},
                                         floats({1, 1, 1}, {0}));
}

}  // namespace
}  // namespace graft
