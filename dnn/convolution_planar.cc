#include "graft/dnn/convolution_planar.h"

#include <utility>

#include "graft/dnn/gemm.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

bool is_trivial(const ConvAxis& axis) {
  return axis.input == 1 && axis.output == 1 && axis.kernel == 1 && axis.pad_begin == 0;
}

}  // namespace

std::optional<PlanarConvolution> PlanarConvolution::of(const ConvGeometry& geometry,
                                                       const Problem& problem) {
  if (!problem.has_only(DType::Float32) || geometry.format != Format::NHWC ||
      !is_trivial(geometry.axes[0])) {
    return std::nullopt;
  }
  const FilterStrides strides = geometry.filter_strides();
  PlanarConvolution result{.g = geometry,
                           .threads = problem.threads,
                           .filter = {.group = geometry.group_outputs * strides.output,
                                      .output = strides.output,
                                      .input = strides.input,
                                      .row = geometry.width().kernel * strides.tap,
                                      .column = strides.tap}};
  if (is_trivial(geometry.height())) result.swap_axes();
  return result;
}

std::optional<PlanarConvolution> PlanarConvolution::of_forward(const ConvBias::Param& param,
                                                               const Problem& problem) {
  auto result = of(ConvGeometry::of_forward(param, problem), problem);
  if (result) {
    result->epilogue = param.epilogue;
    result->filter_lasts = problem.is_lasting(1);
  }
  return result;
}

std::optional<PlanarConvolution> PlanarConvolution::of_transposed(const ConvBias::Param& param,
                                                                  const Problem& problem) {
  auto result = of(ConvGeometry::of_backward_data(param.conv, problem), problem);
  if (result) {
    result->epilogue = param.epilogue;
    result->filter_lasts = problem.is_lasting(0);
  }
  return result;
}

std::optional<PlanarConvolution> PlanarConvolution::of_backward_filter(
    const Convolution::Param& param, const Problem& problem) {
  return of(ConvGeometry::of_backward_filter(param, problem), problem);
}

void PlanarConvolution::swap_axes() {
  std::swap(g.axes[1], g.axes[2]);
  std::swap(filter.row, filter.column);
}

PanelSource PlanarConvolution::filter_columns(const void* data, int64_t first_channel,
                                              int64_t channels) const {
  const int64_t offset = filter.origin + first_channel / g.group_outputs * filter.group +
                         first_channel % g.group_outputs * filter.output;
  return {.data = static_cast<const float*>(data) + offset,
          .columns = {channels, filter.output},
          .inner = {g.group_inputs, filter.input},
          .middle = {g.width().kernel, filter.column},
          .outer = {g.height().kernel, filter.row}};
}

Packing PlanarConvolution::filter_packing(
    const std::string& arrangement, int64_t floats, int64_t parts,
    std::function<void(const void*, float*, int64_t)> pack) const {
  const std::array sizes{g.groups, g.group_outputs, g.group_inputs, g.height().kernel,
                         g.width().kernel};
  const std::array strides{filter.group, filter.output, filter.input, filter.row, filter.column};
  const auto pack_all = [parts, count = threads_for(threads, floats), pack = std::move(pack)](
                            const void* source, void* packed) {
    parallel_ranges(count, parts, [&](int64_t begin, int64_t end, int /*piece*/) {
      for (int64_t i = begin; i < end; ++i) pack(source, static_cast<float*>(packed), i);
    });
  };
  return {.input = filter_input,
          .format =
              cat("filter ", sizes, " by ", strides, " from ", filter.origin, " in ", arrangement),
          .bytes = floats * sizeof(float),
          .pack = pack_all};
}

double PlanarConvolution::vectors(int64_t floats) {
  return static_cast<double>(divide_up(floats, simd::gemm_kernel().lanes));
}

double PlanarConvolution::product_time(int64_t planes, int64_t rows, int64_t depth) const {
  // Starting a vector of sums and storing it.
  constexpr int64_t ends = 6;
  // A float of the filter comes from memory while the products run, yet slows them a little.
  constexpr double fetch = 2;
  const double hindrance = filter_lasts ? 0.25 : 3;
  const double columns = static_cast<double>(planes * g.groups) * vectors(g.group_outputs);
  const double floats = columns * static_cast<double>(depth * simd::gemm_kernel().lanes);
  const double arithmetic = columns * static_cast<double>(rows) * static_cast<double>(depth + ends);
  return std::max(arithmetic, fetch * floats) + hindrance * floats;
}

const PlanarAlgorithm* fastest(std::span<const PlanarAlgorithm* const> algorithms,
                               const PlanarConvolution& conv) {
  const PlanarAlgorithm* best = nullptr;
  double least = PlanarAlgorithm::never;
  for (const PlanarAlgorithm* algorithm : algorithms) {
    if (const double time = algorithm->time(conv); time < least) {
      least = time;
      best = algorithm;
    }
  }
  return best;
}

}  // namespace graft::dnn
