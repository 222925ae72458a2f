#include "graft/serialization/onnx/exporting/taps.h"

#include "graft/opr/adjoints.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/onnx/exporting/rules.h"

namespace graft::serialization::exporting {
namespace {

using opr::Cast;
using opr::where;
using Options = dnn::ResizeOptions;
using Coordinates = Options::Coordinates;
using Mode = opr::Elemwise::Mode;

SymbolVar real(SymbolVar x) { return Cast::make(x, DType::Float64); }
SymbolVar floor(SymbolVar x) { return opr::Elemwise::make({x}, Mode::Floor); }
SymbolVar ceil(SymbolVar x) { return opr::Elemwise::make({x}, Mode::Ceil); }

// One axis of a resize, in float64 scalars. The scale is `to / from`.
struct Mapping {
  SymbolVar size;
  SymbolVar count;
  SymbolVar from;
  SymbolVar to;
  SymbolVar region_start;
  SymbolVar region_end;

  SymbolVar positions(Coordinates coordinates) const {
    const SymbolVar i = opr::arange(count);
    const SymbolVar length = size * to / from;
    const SymbolVar half_pixel = (i + 0.5) * from / to - 0.5;
    const auto unless_single = [&](SymbolVar usual, SymbolVar single) {
      return where(count > 1, usual, single);
    };
    switch (coordinates) {
      case Coordinates::HalfPixel:
        break;
      case Coordinates::HalfPixelSymmetric:
        return half_pixel + size / 2 * (1 - count / length);
      case Coordinates::PytorchHalfPixel:
        return unless_single(half_pixel, i.make_scalar(0));
      case Coordinates::HalfPixelOrEdge:
        return where(opr::equal(from, to), i, unless_single(half_pixel, i.make_scalar(-0.5)));
      case Coordinates::AlignCorners:
        return i * (size - 1) / opr::max(count - 1, 1);
      case Coordinates::Asymmetric:
        return i * from / to;
      case Coordinates::AsymmetricFloat32:
        return real(Cast::make(from / to, DType::Float32) * Cast::make(i, DType::Float32));
      case Coordinates::TfHalfPixelForNn:
        return where(opr::equal(from, to), i, (i + 0.5) * from / to);
      case Coordinates::TfCropAndResize: {
        const SymbolVar span = (region_end - region_start) * (size - 1);
        return region_start * (size - 1) +
               unless_single(i * span / (opr::max(length, count) - 1), span / 2);
      }
    }
    return half_pixel;
  }

  SymbolVar inside(SymbolVar places) const { return opr::min(opr::max(places, 0), size - 1); }
};

SymbolVar rounded(Options::Rounding rounding, SymbolVar positions) {
  if (rounding == Options::Rounding::RoundPreferFloor) return ceil(positions - 0.5);
  if (rounding == Options::Rounding::RoundPreferCeil) return floor(positions + 0.5);
  return rounding == Options::Rounding::Floor ? floor(positions) : ceil(positions);
}

SymbolVar filter_weights(const Options& options, SymbolVar distances) {
  const SymbolVar t = opr::abs(distances);
  if (options.mode == Options::Mode::Linear) return opr::max(1 - t, 0);
  const double a = options.cubic_coefficient;
  return where(t <= 1, (t - 1) * (((a + 2) * t - 1) * t - 1),
               where(t < 2, a * (t - 1) * (t - 2) * (t - 2), t.make_scalar(0)));
}

Taps taps_of(const Options& options, const Mapping& mapping, int axis) {
  const bool crops = options.coordinates == Coordinates::TfCropAndResize;
  const SymbolVar list = mapping.positions(options.coordinates);
  if (options.mode == Options::Mode::Nearest && !crops) {
    return {axis, Cast::make(mapping.inside(rounded(options.rounding, list)), DType::Int64)};
  }
  const SymbolVar positions = with_trailing_axes(list, 1);
  const auto is_inside = [&](SymbolVar at) { return real(opr::equal(mapping.inside(at), at)); };
  SymbolVar places = rounded(options.rounding, positions);
  SymbolVar weights = positions * 0 + 1;
  if (options.mode != Options::Mode::Nearest) {
    const SymbolVar squeeze =
        options.antialias ? opr::min(mapping.to / mapping.from, 1) : list.make_scalar(1);
    const SymbolVar reach = (options.mode == Options::Mode::Linear ? 1 : 2) / squeeze;
    places = floor(positions - reach) + 1 + opr::arange(ceil(reach * 2));
    weights = filter_weights(options, (places - positions) * squeeze);
    if (options.exclude_outside) weights = weights * is_inside(places);
    const SymbolVar total = opr::reduce_sum(weights, {1}, true);
    weights = weights / where(opr::equal(total, 0), total.make_scalar(1), total);
  }
  return {axis, Cast::make(mapping.inside(places), DType::Int64),
          crops ? weights * is_inside(positions) : weights};
}

Mapping mapping_of(const Options& options, SymbolVar sizes, SymbolVar target, size_t index) {
  const SymbolVar size = element_at(sizes, index);
  const SymbolVar given = real(element_at(target, index));
  const SymbolVar one = size.make_scalar(1);
  if (is_floating(target.dtype())) {
    const DType precision = widened(target).dtype();
    return {size, floor(real(Cast::make(size * given, precision))), one, given};
  }
  if (options.aspect == Options::Aspect::Stretch) return {size, given, size, given};
  const SymbolVar ratios = real(target) / sizes;
  const SymbolVar scale = options.aspect == Options::Aspect::NotLarger ? opr::reduce_min(ratios)
                                                                       : opr::reduce_max(ratios);
  return {size, floor(size * scale + 0.5), one, scale};
}

}  // namespace

SymbolVar Taps::apply(SymbolVar x) const {
  const SymbolVar picked = opr::Gather::make(x, indices, axis);
  if (!weights) return picked;
  const SymbolVar factors =
      with_trailing_axes(Cast::make(weights, x.dtype()), rank_of(x) - 1 - axis);
  // An infinity without weight must not count.
  return opr::reduce_sum(where(opr::equal(factors, 0), x.make_scalar(0), picked * factors),
                         {axis + 1});
}

SymbolVar Taps::spread(SymbolVar y, SymbolVar size) const {
  const SymbolVar like = y.make_scalar(0).broadcast(
      size_list(y.graph(), {sizes_of(y, 0, axis), size, sizes_of(y, axis + 1)}));
  SymbolVar terms = y;
  if (weights) {
    terms = opr::Unsqueeze::make(y, std::vector<int64_t>{axis + 1}) *
            with_trailing_axes(Cast::make(weights, y.dtype()), rank_of(y) - 1 - axis);
  }
  return opr::GatherBackward::make(terms, indices, like, axis);
}

std::vector<Taps> resize_taps(const Options& options, SymbolVar x, SymbolVar target,
                              SymbolVar region) {
  const std::vector<int> axes = options.resized_axes(rank_of(x));
  const SymbolVar sizes =
      real(opr::Gather::make(x.symshape(), opr::integers(x.graph(), {axes.begin(), axes.end()})));
  const bool crops = options.coordinates == Coordinates::TfCropAndResize;
  const std::optional<HostTensorND> known = known_value(target);
  const auto stays = [&](size_t i) {
    if (crops) return false;
    if (is_floating(target.dtype())) return known && known->to_vector<double>()[i] == 1;
    const Values& given = target->facts().values;
    return options.aspect == Options::Aspect::Stretch && given &&
           (*given)[i] == x.type().shape[axes[i]];
  };
  const auto bound = [&](size_t i, double fallback) {
    if (region) return real(element_at(region, i));
    return sizes.make_scalar(options.region.empty() ? fallback : options.region[i]);
  };
  std::vector<Taps> all;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (stays(i)) continue;
    Mapping mapping = mapping_of(options, sizes, target, i);
    mapping.region_start = bound(i, 0);
    mapping.region_end = bound(axes.size() + i, 1);
    all.push_back(taps_of(options, mapping, axes[i]));
  }
  return all;
}

}  // namespace graft::serialization::exporting
