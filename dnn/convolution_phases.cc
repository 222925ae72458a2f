#include "graft/dnn/convolution_phases.h"

#include <numeric>
#include <utility>

#include "graft/dnn/gemm.h"

namespace graft::dnn {
namespace {

// The taps `last_tap`, `last_tap - tap_step`, ... give the positions `first`, `first + stride`, ...
struct AxisPhase {
  ConvAxis axis;
  int64_t first;
  int64_t last_tap;
  int64_t tap_step;
};

// Those that have both taps and positions.
std::vector<AxisPhase> axis_phases(const ConvAxis& forward) {
  const int64_t stride = forward.stride;
  const int64_t common = std::gcd(stride, forward.dilation);
  const int64_t tap_step = stride / common;
  std::vector<AxisPhase> phases;
  for (int64_t tap = 0; tap < std::min(tap_step, forward.kernel); ++tap) {
    const int64_t start = forward.source(0, tap);
    const int64_t first = (start % stride + stride) % stride;
    if (first >= forward.input) continue;
    ConvAxis axis;
    axis.kernel = divide_up(forward.kernel - tap, tap_step);
    axis.dilation = forward.dilation / common;
    axis.pad_begin = (start - first) / stride + axis.extent() - 1;
    axis.input = forward.output;
    axis.output = divide_up(forward.input - first, stride);
    axis.pad_end = axis.output + axis.extent() - 1 - axis.input - axis.pad_begin;
    phases.push_back({axis, first, tap + (axis.kernel - 1) * tap_step, tap_step});
  }
  return phases;
}

struct Phase {
  PlanarConvolution conv;
  // Where its first pixel goes.
  int64_t top;
  int64_t left;
};

std::vector<Phase> phases_of(const PlanarConvolution& forward) {
  std::vector<Phase> phases;
  const std::vector<AxisPhase> columns = axis_phases(forward.g.width());
  for (const AxisPhase& row : axis_phases(forward.g.height())) {
    for (const AxisPhase& column : columns) {
      PlanarConvolution conv = forward;
      conv.g.axes[1] = row.axis;
      conv.g.axes[2] = column.axis;
      std::swap(conv.g.group_inputs, conv.g.group_outputs);
      std::swap(conv.x_input, conv.filter_input);
      std::swap(conv.filter.input, conv.filter.output);
      conv.filter.origin = row.last_tap * conv.filter.row + column.last_tap * conv.filter.column;
      conv.filter.row *= -row.tap_step;
      conv.filter.column *= -column.tap_step;
      phases.push_back({conv, row.first, column.first});
    }
  }
  return phases;
}

std::optional<PlanarConvolution> forward_of(const Convolution::Param& param,
                                            const Problem& problem) {
  auto forward = PlanarConvolution::of(ConvGeometry::of_backward_data(param, problem), problem);
  if (forward) forward->filter_lasts = problem.is_lasting(0);
  return forward;
}

bool has_unit_strides(const ConvGeometry& g) {
  return g.height().stride == 1 && g.width().stride == 1;
}

// Each phase is computed into the workspace and then spread over the result. Their packed filters
// follow each other.
class Phases {
 public:
  Phases(const PlanarConvolution& forward, std::span<const PlanarAlgorithm* const> algorithms)
      : g_(forward.g), threads_(forward.threads) {
    int64_t pixels = 0;
    for (const Phase& phase : phases_of(forward)) {
      Kernel kernel = fastest(algorithms, phase.conv)->bind(phase.conv);
      const size_t bytes = align_up(kernel.packings.at(0).bytes);
      parts_.push_back({phase, std::move(kernel), filter_bytes_});
      filter_bytes_ += bytes;
      const int64_t own = phase.conv.g.output_pixels();
      pixels += own;
      result_bytes_ =
          std::max(result_bytes_, align_up(g_.batch * own * g_.input_channels() * sizeof(float)));
    }
    has_gaps_ = pixels < g_.input_pixels();
  }

  Kernel kernel() const {
    Kernel result{.run = *this, .workspace_bytes = result_bytes_, .flops = g_.flops()};
    Packing packing{.input = 0, .format = "phases", .bytes = filter_bytes_};
    for (const Part& part : parts_) {
      result.workspace_bytes =
          std::max(result.workspace_bytes, result_bytes_ + part.kernel.workspace_bytes);
      result.held_bytes += sizeof(Part) + part.kernel.held_bytes;
      packing.format += "; " + part.kernel.packings[0].format;
    }
    packing.pack = [parts = parts_](const void* filter, void* packed) {
      for (const Part& part : parts) {
        part.kernel.packings[0].pack(filter, static_cast<std::byte*>(packed) + part.filter_offset);
      }
    };
    if (!parts_.empty()) result.packings = {std::move(packing)};
    return result;
  }

  void operator()(const KernelArgs& args) const {
    auto* output = args.output<float>(0);
    if (has_gaps_) {
      const int64_t size = g_.batch * g_.input_pixels() * g_.input_channels();
      parallel_ranges(threads_for(threads_, size), size, [&](int64_t begin, int64_t end, int) {
        std::fill(output + begin, output + end, 0.0F);
      });
    }
    for (const Part& part : parts_) {
      const void* const inputs[] = {args.input<std::byte>(0) + part.filter_offset, args.inputs[1]};
      void* const result = args.workspace;
      part.kernel.run({inputs, &result, args.workspace + result_bytes_});
      spread(part.phase, static_cast<const float*>(result), output);
    }
  }

 private:
  struct Part {
    Phase phase;
    Kernel kernel;
    size_t filter_offset;
  };

  void spread(const Phase& phase, const float* result, float* output) const {
    const int64_t channels = g_.input_channels();
    const int64_t height = phase.conv.g.height().output;
    const int64_t width = phase.conv.g.width().output;
    const int threads = threads_for(threads_, g_.batch * height * width * channels);
    parallel_ranges(threads, g_.batch * height, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t row =
            line / height * g_.height().input + phase.top + line % height * g_.height().stride;
        for (int64_t i = 0; i < width; ++i) {
          const int64_t pixel = row * g_.width().input + phase.left + i * g_.width().stride;
          std::copy_n(result + (line * width + i) * channels, channels, output + pixel * channels);
        }
      }
    });
  }

  ConvGeometry g_;
  int threads_;
  std::vector<Part> parts_;
  size_t filter_bytes_ = 0;
  size_t result_bytes_ = 0;
  // True if some pixels receive no tap.
  bool has_gaps_;
};

}  // namespace

std::optional<PlanarConvolution> single_phase(const Convolution::Param& param,
                                              const Problem& problem) {
  const std::optional<PlanarConvolution> forward = forward_of(param, problem);
  if (!forward || !has_unit_strides(forward->g)) return std::nullopt;
  return phases_of(*forward).at(0).conv;
}

Priority phases_priority(const Convolution::Param& param, const Problem& problem,
                         std::span<const PlanarAlgorithm* const> algorithms) {
  const std::optional<PlanarConvolution> forward = forward_of(param, problem);
  const bool applies = forward && !has_unit_strides(forward->g) &&
                       std::ranges::all_of(phases_of(*forward), [&](const Phase& phase) {
                         return fastest(algorithms, phase.conv) != nullptr;
                       });
  return applies ? Priority::High : Priority::NotApplicable;
}

Kernel bind_phases(const Convolution::Param& param, const Problem& problem,
                   std::span<const PlanarAlgorithm* const> algorithms) {
  return Phases(forward_of(param, problem).value(), algorithms).kernel();
}

}  // namespace graft::dnn
