// Pooling and resizing.
#include <cmath>

#include "graft/opr/adjoints.h"
#include "graft/opr/io.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reshape.h"
#include "graft/opr/resize.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

using namespace opr;
using dnn::Format;
using Resampling = GraphTest;

// The places in `shape` that the window at `out` covers, for EXPLICIT padding.
std::vector<Index> window_at(const Pooling::Param& param, const TensorShape& shape,
                             const Index& out) {
  std::vector<Index> places;
  for_each_index(TensorShape(param.window), [&](const Index& tap) {
    Index in = out;
    for (int s = 0; s < tap.ndim; ++s) {
      const int axis = dnn::spatial_axis(param.format, s);
      in[axis] = out[axis] * param.strides[s] + tap[s] * param.dilations[s] - param.pads[s];
      if (in[axis] < 0 || in[axis] >= shape[axis]) return;
    }
    places.push_back(in);
  });
  return places;
}

TensorShape pooled_shape(const Pooling::Param& param, TensorShape shape) {
  for (int s = 0; s < shape.ndim - 2; ++s) {
    int64_t& size = shape[dnn::spatial_axis(param.format, s)];
    const int64_t reach = (param.window[s] - 1) * param.dilations[s];
    size = (size + 2 * param.pads[s] - reach - 1) / param.strides[s] + 1;
  }
  return shape;
}

// For Max, the elements of `values` where `x` is largest.
Array pooled(const Pooling::Param& param, const Array& values, const Array& x) {
  return {pooled_shape(param, x.shape), [&](const Index& out) {
            const std::vector<Index> places = window_at(param, x.shape, out);
            if (param.mode == Pooling::Mode::Max) {
              return values[std::ranges::max(places, {}, [&](const Index& i) { return x[i]; })];
            }
            double sum = 0;
            for (const Index& place : places) sum += values[place];
            const size_t taps = TensorShape(param.window).total_nr_elems();
            return sum /
                   static_cast<double>(param.mode == Pooling::Mode::Average ? taps : places.size());
          }};
}

void for_each_pooling(
    const std::function<void(const Pooling::Param&, const std::vector<TensorShape>&)>& visit) {
  const dnn::Padding given = dnn::Padding::EXPLICIT;
  for (const Pooling::Mode mode :
       {Pooling::Mode::Max, Pooling::Mode::Average, Pooling::Mode::AverageExcludePadding}) {
    SCOPED_TRACE(cat(mode));
    visit({mode, Format::NCHW, {3, 2}, {2, 1}, {1, 1}, given, {1, 0}},
          {{1, 2, 4, 3}, {2, 1, 1, 5}, {0, 2, 3, 3}});
    visit({mode, Format::NHWC, {2}, {1}, {2}, given, {1}}, {{2, 5, 3}, {1, 2, 2}, {2, 3, 0}});
  }
}

TEST(Pooling, EveryModeInBothFormats) {
  for_each_pooling([](const Pooling::Param& param, const std::vector<TensorShape>& runs) {
    auto checker = check<1>([&](Vars in) { return Pooling::make(in[0], param); },
                            [&](Numbers in) { return pooled(param, in[0], in[0]); });
    checker.set_input_generator(0, generators::distinct());
    for (const TensorShape& shape : runs) checker.run({shape}, twice);
  });
}

// Windows of 2 in steps of 2 on an odd length, where these differ in the last element's fate.
TEST(Pooling, CeilModeAndTheImplicitPaddings) {
  using dnn::Padding;
  for (const Padding padding :
       {Padding::EXPLICIT, Padding::SAME, Padding::SAME_LOWER, Padding::VALID}) {
    const Pooling::Param param{.window = {2},
                               .strides = {2},
                               .padding = padding,
                               .ceil_mode = padding == Padding::EXPLICIT};
    const auto reference = [&](Numbers in) {
      const int64_t n = in[0].shape[2];
      const int64_t shift = padding == Padding::SAME_LOWER ? 1 : 0;
      const auto at = [&](int64_t i) { return in[0].values[std::clamp<int64_t>(i, 0, n - 1)]; };
      return Array({1, 1, padding == Padding::VALID ? n / 2 : n / 2 + 1}, [&](const Index& i) {
        return std::max(at(2 * i[2] - shift), at(2 * i[2] + 1 - shift));
      });
    };
    check<1>([&](Vars in) { return Pooling::make(in[0], param); }, reference)
        .set_input_generator(0, generators::distinct())
        .run({{{1, 1, 9}}})
        .run({{{1, 1, 11}}})
        .run({{{1, 1, 3}}});
  }
}

TEST(Pooling, BackwardIsItsTranspose) {
  for_each_pooling([](const Pooling::Param& param, const std::vector<TensorShape>& runs) {
    auto checker =
        check<2>([&](Vars in) { return PoolingBackward::make(in[0], in[1], param); },
                 [&](Numbers in) {
                   const auto map = [&](const Array& v) { return pooled(param, v, in[1]); };
                   return adjoint(map, in[1].shape, in[0]);
                 });
    checker.set_input_generator(1, generators::distinct());
    for (const TensorShape& shape : runs) checker.run({pooled_shape(param, shape), shape});
  });
}

TEST(Pooling, GatherReadsAnotherTensorAtTheMaxima) {
  for_each_pooling([](const Pooling::Param& param, const std::vector<TensorShape>& runs) {
    if (param.mode != Pooling::Mode::Max) return;
    auto checker = check<2>([&](Vars in) { return MaxPoolingGather::make(in[0], in[1], param); },
                            [&](Numbers in) { return pooled(param, in[0], in[1]); });
    checker.set_input_generator(1, generators::distinct());
    for (const TensorShape& shape : runs) checker.run({shape, shape}, twice);
  });
}

Array pooled_globally(Pooling::Mode mode, Format format, const Array& x) {
  TensorShape shape = x.shape;
  double count = 1;
  for (int s = 0; s < shape.ndim - 2; ++s) {
    count *= static_cast<double>(std::exchange(shape[dnn::spatial_axis(format, s)], 1));
  }
  Array y(shape, [&](const Index& first) { return mode == Pooling::Mode::Max ? x[first] : 0; });
  for_each_index(x.shape, [&](const Index& i) {
    y[i] = mode == Pooling::Mode::Max ? std::max(y[i], x[i]) : y[i] + x[i] / count;
  });
  return y;
}

TEST(Pooling, GlobalPoolingTakesAnyRank) {
  for (const Format format : {Format::NCHW, Format::NHWC}) {
    const Pooling::Mode mode = format == Format::NCHW ? Pooling::Mode::Average : Pooling::Mode::Max;
    check<1>([&](Vars in) { return global_pooling(in[0], mode, format); },
             [&](Numbers in) { return pooled_globally(mode, format, in[0]); })
        .set_input_generator(0, generators::distinct())
        .run({{{2, 3, 2, 2}}}, twice)
        .run({{{1, 2, 5}}}, twice)
        .run({{{0, 2, 1, 3, 2}}}, twice);
  }
}

TEST_F(Resampling, AnIncompleteWindowCountsPaddingButNotTheOverhang) {
  const SymbolVar x = input({1, 1, 4, 4}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16});
  const Pooling::Param param{.mode = Pooling::Mode::Average,
                             .window = {3, 3},
                             .strides = {2},
                             .pads = {1},
                             .ceil_mode = true};
  EXPECT_TRUE(gives(Pooling::make(x, param), {1, 1, 3, 3},
                    {14.0 / 9, 30.0 / 9, 2, 57.0 / 9, 11, 6, 4.5, 7.5, 4}));
}

TEST_F(Resampling, GatheringIntegersGivesThePlacesOfTheMaxima) {
  const SymbolVar x = input({1, 1, 4}, {3, 9, 9, 1});
  const SymbolVar places = list({0, 1, 2, 3}).reshape({1, 1, 4});
  EXPECT_TRUE(gives(MaxPoolingGather::make(places, x, {.window = {2}}), {1, 1, 3}, {1, 1, 2}));
}

// Linear interpolation of one axis to `size`, at the input positions `position(i)`.
Array interpolated(const Array& x, int axis, int64_t size,
                   const std::function<double(double)>& position) {
  const int64_t last = x.shape[axis] - 1;
  return {with(x.shape, axis, size), [&](const Index& i) {
            const double at = std::clamp<double>(position(static_cast<double>(i[axis])), 0,
                                                 static_cast<double>(last));
            const auto below = static_cast<int64_t>(at);
            return std::lerp(x[with(i, axis, below)], x[with(i, axis, std::min(below + 1, last))],
                             at - std::floor(at));
          }};
}

// With half-pixel centres, to the sizes of `shape`.
Array stretched(Array x, const TensorShape& shape) {
  for (int axis = 0; axis < shape.ndim; ++axis) {
    const double step = static_cast<double>(x.shape[axis]) / static_cast<double>(shape[axis]);
    x = interpolated(x, axis, shape[axis], [&](double i) { return (i + 0.5) * step - 0.5; });
  }
  return x;
}

TEST(Resize, InterpolatesToAnotherTensorsSizes) {
  check<2>([](Vars in) { return Resize::make(in[0], in[1].symshape(), {Resize::Mode::Linear}); },
           [](Numbers in) { return stretched(in[0], in[1].shape); })
      .run({{{1, 2, 2, 5}, {1, 2, 5, 3}}}, twice)
      .run({{{1}, {4}}}, twice)
      .run({{{}, {}}}, twice)
      .run({{{0, 2}, {0, 3}}}, twice);
}

TEST(Resize, UsesTheScaleRatherThanTheRatioOfTheSizes) {
  const Resize::Param param{
      .mode = Resize::Mode::Linear, .coordinates = dnn::ResizeCoordinates::Asymmetric, .axes = {1}};
  check<1>([&](Vars in) { return Resize::by_scales(in[0], {1.5}, param); },
           [](Numbers in) {
             return interpolated(in[0], 1, in[0].shape[1] * 3 / 2,
                                 [](double i) { return i / 1.5; });
           })
      .run({{{2, 3, 2}}}, twice)
      .run({{{1, 4}}}, twice)
      .run({{{2, 0}}}, twice);
}

TEST(Resize, TheExtrapolationValueStaysOutOfTheGradients) {
  const Resize::Param param{.mode = Resize::Mode::Linear,
                            .coordinates = dnn::ResizeCoordinates::TfCropAndResize,
                            .region = {0.5, 1.5},
                            .extrapolation_value = 7};
  check<1>([&](Vars in) { return Resize::to_sizes(in[0], {4}, param); },
           [](Numbers in) {
             const auto last = static_cast<double>(in[0].shape[0] - 1);
             Array y = interpolated(in[0], 0, 4, [&](double i) { return (0.5 + i / 3) * last; });
             y.values[2] = y.values[3] = 7;
             return y;
           })
      .run({TensorShape{2}}, twice)
      .run({TensorShape{5}}, twice)
      .run({TensorShape{8}}, twice);
}

TEST(Resize, BackwardIsItsTranspose) {
  check<2>(
      [](Vars in) {
        return ResizeBackward::make(in[0], in[1], in[0].symshape(), {Resize::Mode::Linear});
      },
      [](Numbers in) {
        return adjoint([&](const Array& x) { return stretched(x, in[0].shape); }, in[1].shape,
                       in[0]);
      })
      .run({{{2, 5, 3}, {2, 2, 5}}}, twice)
      .run({{{4}, {1}}}, twice)
      .run({{{0, 3}, {2, 2}}}, twice);
}

TEST_F(Resampling, NearestRoundsHalvesAsAsked) {
  const SymbolVar x = list({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19});
  EXPECT_TRUE(gives(Resize::to_sizes(x, {6}, {.rounding = dnn::ResizeRounding::RoundPreferCeil}),
                    {6}, {1, 5, 8, 11, 15, 18}));
}

TEST_F(Resampling, ScalesMayBeData) {
  EXPECT_TRUE(gives(Resize::make(input({2}, {3, 4}), input({1}, {2})), {4}, {3, 3, 4, 4}));
}

TEST_F(Resampling, KeepingTheAspectUsesOneScale) {
  const SymbolVar x = input({1, 2}, {3, 4});
  EXPECT_TRUE(gives(Resize::to_sizes(x, {2, 9}, {.aspect = dnn::ResizeAspect::NotLarger}), {2, 4},
                    {3, 3, 4, 4, 3, 3, 4, 4}));
}

}  // namespace
}  // namespace graft::test
