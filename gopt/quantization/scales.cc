#include "graft/gopt/quantization/scales.h"

#include <algorithm>
#include <cmath>

#include "graft/opr/elemwise.h"

namespace graft::gopt {
namespace {

// The product of two scales is then a normal float, which kernels do not flush to zero.
constexpr double least_scale = 0x1p-60;

// Calls `visit(index, place)` for each element of `shape`, with its place along `axis`.
template <class Visit>
void for_each_along(const TensorShape& shape, int axis, const Visit& visit) {
  const int64_t inner = shape.product(axis + 1, shape.ndim);
  const auto total = static_cast<int64_t>(shape.total_nr_elems());
  for (int64_t index = 0; index < total;) {
    for (int64_t place = 0; place < shape[axis]; ++place) {
      for (const int64_t end = index + inner; index < end; ++index) visit(index, place);
    }
  }
}

bool is_never_negative(SymbolVar var) {
  using Mode = opr::Elemwise::Mode;
  const auto* elemwise = var.owner().try_cast_final<opr::Elemwise>();
  if (elemwise == nullptr) return false;
  const opr::Elemwise::Param& param = elemwise->param();
  return param.mode == Mode::Relu || param.mode == Mode::Sigmoid ||
         param.mode == Mode::HardSigmoid || (param.mode == Mode::Clip && param.alpha >= 0);
}

std::vector<double> largest_magnitudes(const Layer& layer) {
  const HostTensorND weights = layer.weights().constant()->transient();
  const auto* values = weights.ptr<float>();
  std::vector<double> largest(weights.shape(layer.axis));
  for_each_along(weights.shape(), layer.axis, [&](int64_t i, int64_t channel) {
    GRAFT_CHECK(std::isfinite(values[i]), "expected finite weights for ", *layer.node, ", got ",
                values[i], " in ", quote(layer.weights().name()));
    largest[channel] = std::max<double>(largest[channel], std::abs(values[i]));
  });
  return largest;
}

}  // namespace

Range assumed_range(SymbolVar activation, const QuantizeConfig& config) {
  const double low = is_never_negative(activation) ? 0 : -config.global_scale;
  const double step = std::ldexp(config.global_scale - low, -config.activation_bits);
  return {low, config.global_scale - step};
}

Grid activation_grid(Range range, const QuantizeConfig& config) {
  const int high = (1 << config.activation_bits) - 1;
  const double scale = std::max((range.high - range.low) / high, least_scale);
  return {.scales = HostTensorND::full({}, scale),
          .zero_point = std::lround(-range.low / scale),
          .high = high,
          .rounding = config.rounding};
}

Grid weight_grid(const Layer& layer, std::span<const double> least_scales,
                 const QuantizeConfig& config) {
  const int high = (1 << (config.weight_bits - 1)) - 1;
  std::vector<double> scales = largest_magnitudes(layer);
  // A channel of zeros gets room to be trained.
  const double overall = std::ranges::max(scales) > 0 ? std::ranges::max(scales) : 1;
  for (size_t i = 0; i < scales.size(); ++i) {
    double& scale = scales[i];
    scale = std::max((scale > 0 ? scale : overall) / high, least_scale);
    if (!least_scales.empty()) scale = std::max(scale, least_scales[i]);
    if (config.weight_scale == WeightScale::Power2) scale = std::exp2(std::ceil(std::log2(scale)));
  }
  return {.scales = config.per_channel
                        ? HostTensorND::of<double>({scales.size()}, scales).astype(DType::Float32)
                        : HostTensorND::full({}, std::ranges::max(scales)),
          .axis = layer.axis,
          .low = -high,
          .high = high,
          .rounding = config.rounding};
}

HostTensorND round_to_grid(const HostTensorND& values, const Grid& grid) {
  const bool is_single = grid.scales.shape().ndim == 0;
  const TensorShape shape = is_single ? TensorShape{1, values.size()} : values.shape();
  HostTensorND integers(values.shape(), grid.low < 0 ? DType::Int8 : DType::Uint8);
  const auto* x = values.ptr<float>();
  const auto* scales = grid.scales.ptr<float>();
  auto* bytes = static_cast<uint8_t*>(integers.raw_ptr());
  const auto low = static_cast<float>(grid.low - grid.zero_point);
  const auto high = static_cast<float>(grid.high - grid.zero_point);
  const bool is_upward = grid.rounding == dnn::Rounding::Upward;
  const int axis = is_single ? 0 : normalize_axis(grid.axis, shape.ndim);
  for_each_along(shape, axis, [&](int64_t i, int64_t channel) {
    GRAFT_CHECK(std::isfinite(x[i]), "expected finite weights, got ", x[i]);
    const float steps = std::clamp(x[i] / scales[channel], low, high);
    const float even = std::rint(steps);
    const float rounded = is_upward && steps - even == 0.5F ? even + 1 : even;
    bytes[i] = static_cast<uint8_t>(static_cast<int64_t>(rounded) + grid.zero_point);
  });
  return integers;
}

std::vector<double> rounding_shifts(const Layer& layer, const Grid& grid,
                                    std::span<const double> means) {
  const HostTensorND weights = layer.weights().constant()->transient();
  const HostTensorND integers = round_to_grid(weights, grid);
  const auto* exact = weights.ptr<float>();
  const auto* rounded = integers.ptr<int8_t>();
  const auto* scales = grid.scales.ptr<float>();
  const int64_t scale_stride = grid.scales.shape().ndim;
  const TensorShape& shape = weights.shape();
  // The axis of input channels lies next to that of output channels.
  const int input_axis = layer.axis == 0 ? 1 : layer.axis - 1;
  const int64_t outputs = shape[layer.axis];
  const int64_t inner = shape.product(layer.axis + 1, shape.ndim);
  std::vector<double> shifts(outputs);
  for_each_along(shape, input_axis, [&](int64_t i, int64_t input) {
    const int64_t output = i / inner % outputs;
    const int64_t group = output / (outputs / layer.groups);
    const float error = static_cast<float>(rounded[i]) * scales[output * scale_stride] - exact[i];
    shifts[output] += error * means[group * shape[input_axis] + input];
  });
  return shifts;
}

}  // namespace graft::gopt
