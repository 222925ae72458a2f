#include <gtest/gtest.h>

#include "graft/dnn/adjoints.h"
#include "graft/dnn/concat.h"
#include "graft/dnn/copy.h"
#include "graft/dnn/error.h"
#include "graft/dnn/gather.h"
#include "graft/dnn/pad.h"
#include "graft/dnn/slice.h"
#include "graft/test/kernel_checker.h"
#include "test/dnn/random_layout.h"

namespace graft {
namespace {

using enum dnn::Pad::Mode;

template <class Op>
KernelChecker exact(const typename Op::Param& param = {}) {
  return KernelChecker::of<Op>(param).set_tolerance({});
}

// The first rounds are large enough for several threads.
TensorShape shape_for_round(Random& random, int round) {
  return round < 4 ? TensorShape{13, 31, 9, 15} : ragged_shape(random);
}

TEST(CopyKernel, FollowsStridesAndOffsets) {
  const std::array<float, 6> source = {1, 2, 3, 4, 5, 6};
  TensorLayout turned({3, 2});
  turned.stride = {-1, 3};
  for (const bool reference : {false, true}) {
    std::array<float, 7> target{};
    const void* input = source.data();
    void* output = target.data();
    dnn::make_kernel<dnn::Copy>({.input_offset = 2, .output_offset = 1},
                                {{turned}, {turned.shape()}}, {.reference_only = reference})
        .run({&input, &output});
    EXPECT_EQ(target, (std::array<float, 7>{0, 3, 6, 2, 5, 1, 4}));
  }
}

void check_transpose(const TensorShape& shape, const std::vector<int64_t>& order) {
  const TensorLayout view = TensorLayout(shape).permuted(order);
  exact<dnn::Copy>().expect_algorithms({"tiled"}).run({view}, {view.shape()});
}

TEST(CopyKernel, TransposesImagesWithFewOrManyChannels) {
  for (const int64_t channels : {2, 3, 4, 5, 8, 19, 70}) {
    check_transpose({2, channels, 9, 15}, {0, 2, 3, 1});
    check_transpose({2, 9, 15, channels}, {0, 3, 1, 2});
  }
  check_transpose({3, 16385}, {1, 0});
  check_transpose({16385, 3}, {1, 0});
  check_transpose({257, 195}, {1, 0});
}

TEST(CopyKernel, ShufflesPixels) {
  for (const int64_t factor : {2, 3, 4}) {
    check_transpose({2, factor, factor, 5, 21}, {0, 3, 1, 4, 2});
    check_transpose({2, 5, factor, 21, factor}, {0, 2, 4, 1, 3});
    check_transpose({5, 21, factor, factor}, {0, 2, 1, 3});
  }
}

TEST(CopyKernel, RandomStridesAgreeWithTheReference) {
  Random random(2);
  for (int round = 0; round < 200; ++round) {
    const TensorShape shape = shape_for_round(random, round);
    const DType dtype = any_element_size(random);
    const TensorShape stored = round % 3 == 0 ? with_unit_axes(random, shape) : shape;
    exact<dnn::Copy>().run(
        {scrambled(random, stored, dtype).broadcast_to(shape)},
        {round % 4 == 0 ? scrambled(random, shape, dtype) : TensorLayout(shape, dtype)});
  }
}

TEST(SliceBackwardKernel, PutsTheWindowAmongZeros) {
  TensorLayout window(TensorShape{2});
  window.stride = {-2};
  exact<dnn::SliceBackward>({window, 3}).run_known({list({7, 8})}, {list({0, 8, 0, 7, 0})});
  exact<dnn::SliceBackward>({TensorShape{0}}).run_known({list({})}, {list({0, 0})});
}

TEST(ConcatKernel, JoinsAndSplitsAroundEmptyParts) {
  const std::vector<HostTensorND> parts = {HostTensorND::of<float>({2, 1}, {1, 4}),
                                           HostTensorND(TensorShape{2, 0}),
                                           HostTensorND::of<float>({2, 2}, {2, 3, 5, 6})};
  const HostTensorND whole = HostTensorND::of<float>({2, 3}, {1, 2, 3, 4, 5, 6});
  exact<dnn::Concat>({-1}).run_known(parts, {whole});
  exact<dnn::Split>({1}).run_known({whole}, parts);
}

TEST(ConcatKernel, RandomPartsAgreeWithTheReference) {
  Random random(3);
  for (int round = 0; round < 60; ++round) {
    TensorShape shape = shape_for_round(random, round);
    const DType dtype = any_element_size(random);
    const TensorLayout whole(shape, dtype);
    const int64_t axis = round % shape.ndim;
    std::vector<TensorLayout> parts;
    for (int64_t left = whole[axis]; left > 0; left -= shape[axis]) {
      shape[axis] = random.integer(1, left);
      parts.emplace_back(shape, dtype);
    }
    exact<dnn::Concat>({axis}).expect_algorithms({"tiled"}).run(parts, {whole});
    exact<dnn::Split>({axis}).expect_algorithms({"tiled"}).run({whole}, parts);
  }
}

TEST(GatherKernel, NegativeIndicesCountFromTheBack) {
  exact<dnn::Gather>().run_known({list({1, 2, 3, 4, 5}), list<int64_t>({-1, -3, 0})},
                                 {list({5, 3, 1})});
  exact<dnn::Gather>({1}).run_known(
      {HostTensorND::of<float>({2, 2}, {1, 2, 3, 4}), HostTensorND::of<int32_t>({}, {1})},
      {list({2, 4})});
}

TEST(GatherKernel, BackwardAddsRepeatedIndices) {
  exact<dnn::GatherBackward>()
      .run_known({list({1, 2, 4}), list<int64_t>({2, 0, -1})}, {list({2, 0, 5})})
      .run_known({list({}), list<int64_t>({})}, {list({0, 0})});
}

TEST(GatherKernel, AnIndexOutOfRangeIsAnError) {
  const dnn::Problem problem{{TensorShape{1}, {{1}, DType::Int64}}, {TensorShape{1}}};
  for (const auto& operation :
       {dnn::Operation::of<dnn::Gather>({}), dnn::Operation::of<dnn::GatherBackward>({})}) {
    for (const bool reference : {false, true}) {
      for (const int64_t index : {int64_t{1}, int64_t{-2}, INT64_MIN, int64_t{1} << 32}) {
        const float data = 0;
        float result = 0;
        const std::array<const void*, 2> inputs = {&data, &index};
        void* output = &result;
        const dnn::Kernel kernel = operation.bind(problem, {.reference_only = reference});
        EXPECT_THROW(kernel.run({inputs.data(), &output}), Error);
      }
    }
  }
}

TEST(GatherKernel, RandomIndicesAgreeWithTheReference) {
  Random random(4);
  for (int round = 0; round < 60; ++round) {
    const TensorShape data = shape_for_round(random, round);
    const int64_t axis = round % data.ndim;
    TensorShape result = data;
    result[axis] = random.integer(1, data[axis] + 3);
    const TensorLayout indices({result[axis]}, round % 2 == 0 ? DType::Int32 : DType::Int64);
    const auto in_range = [size = static_cast<double>(data[axis])](HostTensorND& x, Random& r) {
      r.fill_uniform(x, -size, size - 1);
    };
    const DType dtype = any_element_size(random);
    exact<dnn::Gather>({axis})
        .set_generator(1, in_range)
        .expect_algorithms({"slices"})
        .run({{data, dtype}, indices}, {{result, dtype}});
    exact<dnn::GatherBackward>({axis})
        .set_generator(1, in_range)
        .expect_algorithms({"slices"})
        .run({result, indices}, {data});
  }
}

void expect_padded(const dnn::Pad::Param& param, const std::vector<float>& expected) {
  exact<dnn::Pad>(param).run_known({list({1, 2, 3}), list({9})}, {list(expected)});
}

TEST(PadKernel, EachModeGivesKnownValues) {
  expect_padded({Constant, {2, 1}}, {9, 9, 1, 2, 3, 9});
  expect_padded({Reflect, {2, 1}}, {3, 2, 1, 2, 3, 2});
  expect_padded({Edge, {2, 1}}, {1, 1, 1, 2, 3, 3});
  expect_padded({Wrap, {2, 1}}, {2, 3, 1, 2, 3, 1});
}

TEST(PadKernel, PadsMayExceedTheAxis) {
  expect_padded({Reflect, {5, 0}}, {2, 1, 2, 3, 2, 1, 2, 3});
  expect_padded({Wrap, {0, 4}}, {1, 2, 3, 1, 2, 3, 1});
}

TEST(PadKernel, CroppingComesFirst) {
  expect_padded({Wrap, {-1, 2}}, {2, 3, 2, 3});
  expect_padded({Constant, {-5, 4}}, {9, 9});
  expect_padded({Constant, {4, -5}}, {9, 9});
  exact<dnn::Pad>({Constant, {1, 1}}).run_known({list({}), list({9})}, {list({9, 9})});
  EXPECT_THROW(expect_padded({Edge, {-3, 1}}, {0}), Error);
}

TEST(PadKernel, BackwardAddsWhatWasRepeated) {
  const HostTensorND gradient = list({1, 2, 4, 8, 16, 32});
  exact<dnn::PadBackward>({Constant, {2, 1}}).run_known({gradient}, {list({4, 8, 16})});
  exact<dnn::PadBackward>({Reflect, {2, 1}}).run_known({gradient}, {list({4, 42, 17})});
  exact<dnn::PadBackward>({Edge, {-1, 4}}).run_known({gradient}, {list({0, 1, 62})});
}

TEST(PadKernel, RandomPadsAgreeWithTheReference) {
  Random random(8);
  for (int round = 0; round < 120; ++round) {
    const TensorShape plain = round < 4 ? TensorShape{13, 31, 9, 15} : ragged_shape(random, 400);
    dnn::Pad::Param param{static_cast<dnn::Pad::Mode>(round % 4),
                          std::vector<int64_t>(2 * plain.ndim)};
    TensorShape padded = plain;
    for (int i = 0; i < 2 * plain.ndim; ++i) {
      const int64_t size = plain[i % plain.ndim];
      if (random.integer(0, 1) == 0) continue;
      param.pads[i] = random.integer(size > 2 ? -1 : 0, std::min<int64_t>(size, 3));
      padded[i % plain.ndim] += param.pads[i];
    }
    SCOPED_TRACE(cat(param.mode, param.pads));
    const DType dtype = any_element_size(random);
    auto forward = exact<dnn::Pad>(param);
    if (param.mode == Constant || param.mode == Edge) forward.expect_algorithms({"copies"});
    forward.run({{plain, dtype}, {{}, dtype}}, {{padded, dtype}});
    exact<dnn::PadBackward>(param).expect_algorithms({"blocks"}).run({padded}, {plain});
  }
}

}  // namespace
}  // namespace graft
