#include "graft/dnn/convolution_planar.h"

#include <utility>

#include "graft/dnn/text.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

bool is_trivial(const ConvAxis& axis) {
  return axis.input == 1 && axis.output == 1 && axis.kernel == 1 && axis.pad_begin == 0;
}

std::optional<PlanarConvolution> planar(const ConvGeometry& geometry, const Problem& problem) {
  if (!problem.has_only(DType::Float32) || geometry.format != Format::NHWC ||
      !is_trivial(geometry.axes[0])) {
    return std::nullopt;
  }
  const FilterStrides strides = geometry.filter_strides();
  PlanarConvolution result{.g = geometry,
                           .threads = problem.threads,
                           .filter_group_stride = geometry.group_outputs * strides.output,
                           .filter_strides = strides};
  if (is_trivial(geometry.height())) std::swap(result.g.axes[1], result.g.axes[2]);
  return result;
}

}  // namespace

std::optional<PlanarConvolution> PlanarConvolution::of_forward(const ConvBias::Param& param,
                                                               const Problem& problem) {
  auto result = planar(ConvGeometry::of_forward(param, problem), problem);
  if (result) result->epilogue = param.epilogue;
  return result;
}

std::optional<PlanarConvolution> PlanarConvolution::of_backward_data(
    const Convolution::Param& param, const Problem& problem) {
  auto result = planar(ConvGeometry::of_backward_data(param, problem), problem);
  if (!result) return std::nullopt;
  for (ConvAxis& axis : result->g.axes) {
    if (axis.stride != 1) return std::nullopt;
    std::swap(axis.input, axis.output);
    axis.pad_begin = axis.extent() - 1 - axis.pad_begin;
    axis.pad_end = axis.extent() - 1 - axis.pad_end;
  }
  std::swap(result->g.group_inputs, result->g.group_outputs);
  std::swap(result->x_input, result->filter_input);
  FilterStrides& strides = result->filter_strides;
  result->filter_origin = (result->g.taps() - 1) * strides.tap;
  strides = {.output = strides.input, .input = strides.output, .tap = -strides.tap};
  return result;
}

std::optional<PlanarConvolution> PlanarConvolution::of_backward_filter(
    const Convolution::Param& param, const Problem& problem) {
  return planar(ConvGeometry::of_backward_filter(param, problem), problem);
}

PanelSource PlanarConvolution::filter_columns(const void* filter, int64_t first_channel,
                                              int64_t channels) const {
  const int64_t offset = filter_origin + first_channel / g.group_outputs * filter_group_stride +
                         first_channel % g.group_outputs * filter_strides.output;
  return {.data = static_cast<const float*>(filter) + offset,
          .columns = channels,
          .column_stride = filter_strides.output,
          .inner = g.group_inputs,
          .inner_stride = filter_strides.input,
          .outer = g.taps(),
          .outer_stride = filter_strides.tap};
}

Packing PlanarConvolution::filter_packing(
    const std::string& arrangement, int64_t floats, int64_t parts,
    std::function<void(const void*, float*, int64_t)> pack) const {
  const std::array sizes{g.groups, g.group_outputs, g.group_inputs, g.taps()};
  const std::array strides{filter_group_stride, filter_strides.output, filter_strides.input,
                           filter_strides.tap};
  const auto pack_all = [parts, count = threads_for(threads, floats), pack = std::move(pack)](
                            const void* filter, void* packed) {
    parallel_ranges(count, parts, [&](int64_t begin, int64_t end, int /*piece*/) {
      for (int64_t i = begin; i < end; ++i) pack(filter, static_cast<float*>(packed), i);
    });
  };
  return {.input = filter_input,
          .format = cat("filter ", sizes, " by ", strides, " in ", arrangement),
          .bytes = floats * sizeof(float),
          .pack = pack_all};
}

}  // namespace graft::dnn
