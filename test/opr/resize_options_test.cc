// Each option of Resize, on one axis, against the formulas of ONNX's specification.
#include <gtest/gtest.h>

#include <cmath>

#include "graft/opr/resize.h"
#include "test/opr/cases.h"

namespace graft::test {
namespace {

using opr::Resize;

// Where output `i` lies in an input of `n` elements. Every scale here gives several outputs.
double source_position(dnn::ResizeCoordinates coordinates, double i, double n, double scale) {
  using enum dnn::ResizeCoordinates;
  const double length = n * scale;
  const double centred = (i + 0.5) / scale - 0.5;
  if (coordinates == HalfPixelSymmetric) return centred + n / 2 * (1 - std::floor(length) / length);
  if (coordinates == AlignCorners) return i * (n - 1) / (length - 1);
  if (coordinates == Asymmetric || coordinates == AsymmetricFloat32) return i / scale;
  return coordinates == TfHalfPixelForNn ? centred + 0.5 : centred;
}

double nearest_place(dnn::ResizeRounding rounding, double at) {
  using enum dnn::ResizeRounding;
  if (rounding == RoundPreferFloor) return std::ceil(at - 0.5);
  if (rounding == RoundPreferCeil) return std::floor(at + 0.5);
  return rounding == Floor ? std::floor(at) : std::ceil(at);
}

double filter_weight(const Resize::Param& param, double distance) {
  const double d = std::abs(distance);
  if (param.mode == Resize::Mode::Linear) return std::max(1 - d, 0.0);
  const double a = param.cubic_coefficient;
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

Array resized_row(const Resize::Param& param, const Array& x, double scale) {
  const auto n = static_cast<int64_t>(x.values.size());
  const auto element = [&](int64_t place) {
    return x.values[std::clamp<int64_t>(place, 0, n - 1)];
  };
  const auto extent = static_cast<double>(n);
  const double narrowing = param.antialias ? std::min(scale, 1.0) : 1;
  return {TensorShape{static_cast<int64_t>(extent * scale)}, [&](const Index& i) {
            const double at =
                source_position(param.coordinates, static_cast<double>(i[0]), extent, scale);
            if (param.mode == Resize::Mode::Nearest) {
              return element(static_cast<int64_t>(nearest_place(param.rounding, at)));
            }
            double sum = 0;
            double total = 0;
            for (int64_t place = -n; place < 2 * n; ++place) {
              if (param.exclude_outside && (place < 0 || place >= n)) continue;
              const double weight =
                  filter_weight(param, (static_cast<double>(place) - at) * narrowing);
              sum += weight * element(place);
              total += weight;
            }
            return sum / total;
          }};
}

void check_resize(const Resize::Param& param, float scale, std::array<int64_t, 3> sizes) {
  SCOPED_TRACE(cat(to_attributes(param)));
  auto checker = check<1>([&](Vars in) { return Resize::by_scales(in[0], {scale}, param); },
                          [&](Numbers in) { return resized_row(param, in[0], scale); });
  for (const int64_t size : sizes) checker.run({TensorShape{size}});
}

TEST(ResizeOptions, EachRoundingOfTheNearestPlace) {
  using enum dnn::ResizeRounding;
  for (const auto rounding : {RoundPreferFloor, RoundPreferCeil, Floor, Ceil}) {
    check_resize({.coordinates = dnn::ResizeCoordinates::Asymmetric, .rounding = rounding}, 4,
                 {2, 3, 5});
  }
}

TEST(ResizeOptions, EachKindOfCoordinates) {
  using enum dnn::ResizeCoordinates;
  for (const auto coordinates : {HalfPixelSymmetric, PytorchHalfPixel, HalfPixelOrEdge}) {
    check_resize({.mode = Resize::Mode::Linear, .coordinates = coordinates}, 1.5, {3, 5, 7});
  }
  check_resize({.mode = Resize::Mode::Linear, .coordinates = AlignCorners}, 1.5, {4, 6, 8});
  for (const auto coordinates : {TfHalfPixelForNn, AsymmetricFloat32}) {
    check_resize({.coordinates = coordinates, .rounding = dnn::ResizeRounding::Floor}, 0.5,
                 {8, 9, 10});
  }
}

TEST(ResizeOptions, CubicAndWidenedFilters) {
  check_resize({.mode = Resize::Mode::Cubic}, 2, {3, 4, 5});
  check_resize({.mode = Resize::Mode::Cubic, .cubic_coefficient = -0.5, .exclude_outside = true}, 2,
               {3, 4, 5});
  check_resize({.mode = Resize::Mode::Linear, .antialias = true}, 0.5, {8, 10, 12});
}

TEST(ResizeOptions, AKeptAspectTakesTheSmallerOrTheLargerScale) {
  for (const auto aspect : {dnn::ResizeAspect::NotLarger, dnn::ResizeAspect::NotSmaller}) {
    const auto reference = [&](Numbers in) {
      const auto [least, most] = std::minmax({12 / in[0].shape[0], 12 / in[0].shape[1]});
      const int64_t scale = aspect == dnn::ResizeAspect::NotLarger ? least : most;
      return Array({in[0].shape[0] * scale, in[0].shape[1] * scale},
                   [&](const Index& i) { return in[0][{i[0] / scale, i[1] / scale}]; });
    };
    check<1>([&](Vars in) { return Resize::to_sizes(in[0], {12, 12}, {.aspect = aspect}); },
             reference)
        .run({{{4, 6}}})
        .run({{{6, 4}}})
        .run({{{12, 6}}});
  }
}

}  // namespace
}  // namespace graft::test
