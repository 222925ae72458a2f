#include "graft/dnn/resize_table.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graft/dnn/error.h"

namespace graft::dnn {
namespace {

// Tables are made before any tensor is allocated, so their size needs a bound of its own.
constexpr int64_t longest_axis = int64_t{1} << 26;

// The scale is kept as the ratio `to / from`, so that a position halfway between two elements comes
// out exactly and rounds the right way.
struct AxisMapping {
  int64_t input_size;
  int64_t output_size;
  double from;
  double to;
  double region_start = 0;
  double region_end = 1;

  double position(ResizeCoordinates coordinates, int64_t index) const {
    const auto i = static_cast<double>(index);
    const auto size = static_cast<double>(input_size);
    const double length = size * to / from;
    const double half_pixel = (i + 0.5) * from / to - 0.5;
    switch (coordinates) {
      case ResizeCoordinates::HalfPixel:
        break;
      case ResizeCoordinates::HalfPixelSymmetric:
        return half_pixel + size / 2 * (1 - static_cast<double>(output_size) / length);
      case ResizeCoordinates::PytorchHalfPixel:
        return output_size > 1 ? half_pixel : 0;
      case ResizeCoordinates::HalfPixelOrEdge:
        return output_size > 1 ? half_pixel : -0.5;
      case ResizeCoordinates::AlignCorners:
        return output_size > 1 ? i * (size - 1) / static_cast<double>(output_size - 1) : 0;
      case ResizeCoordinates::Asymmetric:
        return i * from / to;
      case ResizeCoordinates::AsymmetricFloat32:
        return static_cast<float>(from / to) * static_cast<float>(index);
      case ResizeCoordinates::TfHalfPixelForNn:
        return (i + 0.5) * from / to;
      case ResizeCoordinates::TfCropAndResize: {
        const double span = (region_end - region_start) * (size - 1);
        // `length` may fall a rounding error short, which would put the last position outside.
        const double steps = std::max(length, static_cast<double>(output_size)) - 1;
        return region_start * (size - 1) + (output_size > 1 ? i * span / steps : span / 2);
      }
    }
    return half_pixel;
  }
};

double round_position(ResizeRounding rounding, double position) {
  switch (rounding) {
    case ResizeRounding::RoundPreferFloor:
      return std::ceil(position - 0.5);
    case ResizeRounding::RoundPreferCeil:
      return std::floor(position + 0.5);
    case ResizeRounding::Floor:
      return std::floor(position);
    case ResizeRounding::Ceil:
      break;
  }
  return std::ceil(position);
}

double filter_weight(const ResizeOptions& options, double distance) {
  const double t = std::abs(distance);
  if (options.mode == ResizeMode::Linear) return std::max(0.0, 1 - t);
  // Keys's cubic, factored so that it is exactly zero at the neighbouring elements.
  const double a = options.cubic_coefficient;
  if (t <= 1) return (t - 1) * (((a + 2) * t - 1) * t - 1);
  return t < 2 ? a * (t - 1) * (t - 2) * (t - 2) : 0;
}

void append_filter(const ResizeOptions& options, const AxisMapping& axis, double position,
                   std::vector<ResizeTap>& taps) {
  const double squeeze = options.antialias ? std::min(1.0, axis.to / axis.from) : 1;
  const double reach = (options.mode == ResizeMode::Linear ? 1 : 2) / squeeze;
  const size_t start = taps.size();
  const auto last = static_cast<int64_t>(std::floor(position + reach));
  double total = 0;
  for (auto i = static_cast<int64_t>(std::ceil(position - reach)); i <= last; ++i) {
    const int64_t index = std::clamp<int64_t>(i, 0, axis.input_size - 1);
    const double weight = filter_weight(options, (static_cast<double>(i) - position) * squeeze);
    if (weight == 0 || (options.exclude_outside && index != i)) continue;
    total += weight;
    if (taps.size() > start && taps.back().index == index) {
      taps.back().weight += weight;
    } else {
      taps.push_back({index, weight});
    }
  }
  for (ResizeTap& tap : std::span(taps).subspan(start)) tap.weight /= total;
}

ResizeTable make_table(const ResizeOptions& options, const AxisMapping& axis) {
  ResizeTable table{axis.input_size, axis.output_size};
  if (axis.input_size == axis.output_size && axis.from == axis.to && axis.region_start == 0 &&
      axis.region_end == 1) {
    return table;
  }
  if (std::max(axis.input_size, axis.output_size) > longest_axis) {
    fail<UnsupportedError>("a resized axis may have at most ", longest_axis, " elements, got ",
                           axis.input_size, " to ", axis.output_size);
  }
  const auto last = static_cast<double>(axis.input_size - 1);
  const bool crops = options.coordinates == ResizeCoordinates::TfCropAndResize;
  table.starts.push_back(0);
  for (int64_t i = 0; i < axis.output_size; ++i) {
    const double position = axis.position(options.coordinates, i);
    if (!crops || (position >= 0 && position <= last)) {
      if (options.mode != ResizeMode::Nearest) append_filter(options, axis, position, table.taps);
      if (std::ssize(table.taps) == table.starts.back()) {
        const double nearest = std::clamp(round_position(options.rounding, position), 0.0, last);
        table.taps.push_back({static_cast<int64_t>(nearest), 1});
      }
    }
    table.starts.push_back(std::ssize(table.taps));
  }
  return table;
}

}  // namespace

std::vector<int> ResizeOptions::resized_axes(int rank) const {
  std::vector<int> result(axes.empty() ? rank : 0);
  std::iota(result.begin(), result.end(), 0);
  for (const int64_t axis : axes) {
    const int normal = normalize_axis(axis, rank);
    GRAFT_CHECK(std::ranges::count(result, normal) == 0, "expected distinct axes, got ", axes);
    result.push_back(normal);
  }
  GRAFT_CHECK(region.empty() || region.size() == 2 * result.size(),
              "expected a region with a start and an end for each of ", result.size(),
              " axes, got ", region);
  return result;
}

ResizeTable ResizeTable::transposed() const {
  ResizeTable result{output_size, input_size};
  if (is_identity()) return result;
  result.starts.resize(input_size + 1);
  for (const ResizeTap& tap : taps) ++result.starts[tap.index + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  result.taps.resize(taps.size());
  std::vector<int64_t> next = result.starts;
  for (int64_t i = 0; i < output_size; ++i) {
    for (const ResizeTap& tap : at(i)) result.taps[next[tap.index]++] = {i, tap.weight};
  }
  return result;
}

size_t ResizeTable::held_bytes() const {
  return starts.size() * sizeof(int64_t) + taps.size() * sizeof(ResizeTap);
}

std::vector<ResizeTable> resize_tables(const Resize::Param& param, const TensorShape& input,
                                       const TensorShape& output) {
  const ResizeOptions& options = param.options;
  std::vector<AxisMapping> mappings;
  for (int axis = 0; axis < input.ndim; ++axis) {
    mappings.push_back({input[axis], output[axis], static_cast<double>(input[axis]),
                        static_cast<double>(output[axis])});
  }
  const std::vector<int> axes = options.resized_axes(input.ndim);
  for (size_t i = 0; i < axes.size(); ++i) {
    AxisMapping& mapping = mappings[axes[i]];
    if (!param.scales.empty()) {
      mapping.from = 1;
      mapping.to = param.scales[i];
    }
    if (options.coordinates == ResizeCoordinates::TfCropAndResize && !options.region.empty()) {
      mapping.region_start = options.region[i];
      mapping.region_end = options.region[axes.size() + i];
    }
  }
  std::vector<ResizeTable> tables;
  for (const AxisMapping& mapping : mappings) {
    ResizeTable table = make_table(options, mapping);
    if (table.is_identity() && !tables.empty() && tables.back().is_identity()) {
      tables.back().output_size = tables.back().input_size *= table.input_size;
    } else {
      tables.push_back(std::move(table));
    }
  }
  return tables;
}

}  // namespace graft::dnn
