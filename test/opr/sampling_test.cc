// Sampling images at points and in regions.
#include "graft/opr/sampling.h"

#include <cmath>

#include "graft/opr/adjoints.h"
#include "graft/opr/io.h"
#include "graft/test/operator_coverage.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

const Exemptions sampling_exemptions = {
    without_export("RegionPoolingBackward",
                   "RoiAlign and MaxRoiPool do not tell which pixels they read"),
    without_export("RegionPoolingGather",
                   "RoiAlign and MaxRoiPool do not tell which pixels they read"),
};

using namespace opr;
using dnn::GridInterpolation;
using dnn::GridPadding;
using dnn::RegionMode;

double tent(double distance) { return std::max(1 - std::abs(distance), 0.0); }

double weight(GridInterpolation interpolation, double distance) {
  const double x = std::abs(distance);
  if (interpolation == GridInterpolation::Linear) return tent(x);
  if (interpolation == GridInterpolation::Nearest) return x < 0.5 ? 1 : 0;
  return x < 1 ? (1 - x) * (1 + x - 1.25 * x * x)
               : (x < 2 ? -0.75 * (x - 1) * (x - 2) * (x - 2) : 0);
}

// The share of `pixel` in a sample at `coordinate`, over all its copies outside the image.
double share(const GridSample::Param& param, double coordinate, int64_t pixel, int64_t size) {
  const auto extent = static_cast<double>(size);
  const double place = param.align_corners ? (coordinate + 1) / 2 * (extent - 1)
                                           : ((coordinate + 1) * extent - 1) / 2;
  const int64_t repeat = param.align_corners ? 0 : 1;
  double sum = 0;
  for (int64_t i = -12; i < 16; ++i) {
    int64_t source = param.padding == GridPadding::Border ? std::clamp<int64_t>(i, 0, size - 1) : i;
    while (param.padding == GridPadding::Reflection && (source < 0 || source >= size)) {
      source = source < 0 ? -source - repeat : 2 * (size - 1) + repeat - source;
    }
    if (source == pixel) sum += weight(param.interpolation, place - static_cast<double>(i));
  }
  return sum;
}

Array sampled(const GridSample::Param& param, const Array& x, const Array& grid) {
  return {{x.shape[0], x.shape[1], grid.shape[1], grid.shape[2]}, [&](const Index& i) {
            double sum = 0;
            for_each_index({x.shape[2], x.shape[3]}, [&](const Index& p) {
              sum += x[{i[0], i[1], p[0], p[1]}] *
                     share(param, grid[{i[0], i[2], i[3], 1}], p[0], x.shape[2]) *
                     share(param, grid[{i[0], i[2], i[3], 0}], p[1], x.shape[3]);
            });
            return sum;
          }};
}

TEST(GridSample, InterpolatesAndPadsInEveryWay) {
  for (int i = 0; i < 9; ++i) {
    const GridSample::Param param{static_cast<GridInterpolation>(i / 3),
                                  static_cast<GridPadding>(i % 3), i % 2 == 0};
    const CheckerRunOptions fine{.numdiff_eps = 1e-6};
    check<2>([&](Vars in) { return GridSample::make(in[0], in[1], param); },
             [&](Numbers in) { return sampled(param, in[0], in[1]); })
        .set_input_generator(1, generators::uniform(-2, 2))
        .run({TensorShape{2, 2, 3, 4}, TensorShape{2, 2, 3, 2}}, fine)
        .run({TensorShape{1, 1, 2, 2}, TensorShape{1, 4, 1, 2}},
             {.numdiff_eps = 1e-6, .second_derivatives = true})
        .run({TensorShape{1, 1, 2, 2}, TensorShape{1, 0, 1, 2}}, fine);
  }
}

TEST(GridSampleBackward, IsTheAdjointInTheImage) {
  auto checker = check<3>(
      [](Vars in) { return GridSampleBackward::make(in[0], in[1], in[2], {})[0]; },
      [](Numbers in) {
        return adjoint([&](const Array& x) { return sampled({}, x, in[1]); }, in[0].shape, in[2]);
      });
  for (const int n : {1, 2, 0})
    checker.run({TensorShape{n, 2, 2, 3}, TensorShape{n, 1, 4, 2}, TensorShape{n, 2, 1, 4}},
                {.numdiff_eps = 1e-6});
}

// The one region runs from (1, 1) to (4, 3) in image 1, and has two bins side by side.
Array pooled(RegionMode mode, const Array& x) {
  return {{1, x.shape[1], 1, 2}, [&](const Index& i) {
            double sum = 0;
            double largest = -1e9;
            for_each_index({x.shape[2], x.shape[3], 2, 2}, [&](const Index& p) {
              const double value = x[{1, i[1], p[0], p[1]}];
              const double factor = tent(1.5 + static_cast<double>(p[2] - p[0])) *
                                    tent(1.375 + 0.75 * static_cast<double>(2 * i[3] + p[3]) -
                                         static_cast<double>(p[1]));
              sum += factor * value / 4;
              if (mode == RegionMode::LargestTerm && factor > 0)
                largest = std::max(largest, factor * value);
              if (mode == RegionMode::LargestPixel && p[0] >= 1 && p[0] <= 3 &&
                  (p[1] + 1) / 2 == i[3] + 1) {
                largest = std::max(largest, value);
              }
            });
            return mode == RegionMode::Average ? sum : largest;
          }};
}

SymbolVar doubled_region(SymbolVar x) {
  return ImmutableTensor::make(x.graph(),
                               HostTensorND::of<float>({1, 4}, {2, 2, 8, 6}).astype(x.dtype()));
}

TEST(RegionPooling, PoolsEachBin) {
  for (const RegionMode mode :
       {RegionMode::Average, RegionMode::LargestTerm, RegionMode::LargestPixel}) {
    const RegionPooling::Param param{mode, 1, 2, 0.5, 0, false};
    auto checker = check<1>(
        [&](Vars in) {
          return RegionPooling::make(in[0], doubled_region(in[0]), integers(in[0].graph(), {1}),
                                     param);
        },
        [&](Numbers in) { return pooled(mode, in[0]); });
    for (const int channels : {1, 3, 0})
      checker.run({TensorShape{2, channels, 5, 6}},
                  {.numdiff_eps = 1e-6, .second_derivatives = channels == 1});
  }
}

TEST(RegionPoolingBackward, IsTheAdjointOfTheAverage) {
  auto checker = check<2>(
      [](Vars in) {
        return RegionPoolingBackward::make(in[0], doubled_region(in[0]),
                                           integers(in[0].graph(), {1}), in[1],
                                           {RegionMode::Average, 1, 2, 0.5, 2, false});
      },
      [](Numbers in) {
        return adjoint([](const Array& x) { return pooled(RegionMode::Average, x); }, in[0].shape,
                       in[1]);
      });
  for (const int channels : {1, 2, 0})
    checker.run({TensorShape{2, channels, 4, 5}, TensorShape{1, channels, 1, 2}}, twice);
}

TEST(RegionPoolingGather, ReadsWhereTheImageIsLargest) {
  auto checker = check<2>(
      [](Vars in) {
        return RegionPoolingGather::make(in[0], doubled_region(in[0]), integers(in[0].graph(), {1}),
                                         in[1], {RegionMode::LargestPixel, 1, 2, 0.5});
      },
      [](Numbers in) {
        const Array largest = pooled(RegionMode::LargestPixel, in[0]);
        return Array(largest.shape, [&](const Index& i) {
          return in[1].values[std::ranges::find(in[0].values, largest[i]) - in[0].values.begin()];
        });
      });
  for (const int channels : {1, 2, 0})
    checker.run({TensorShape{2, channels, 5, 6}, TensorShape{2, channels, 5, 6}},
                {.numdiff_eps = 1e-6});
}

using Sampling = GraphTest;

TEST_F(Sampling, WildRegionsAreErrors) {
  const auto pool = [&](float right, int64_t image) {
    return value_of(RegionPooling::make(input({1, 1, 1, 1}, {1}), input({1, 4}, {0, 0, right, 1}),
                                        list({image})));
  };
  EXPECT_ERROR(pool(1, 1), "image 1 is out of range");
  EXPECT_ERROR(pool(NAN, 0), "finite region");
  EXPECT_ERROR(pool(1e30F, 0), "samples along a bin");
}

}  // namespace
}  // namespace graft::test
