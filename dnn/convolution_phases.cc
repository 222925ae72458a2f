#include "graft/dnn/convolution_phases.h"

#include <numeric>
#include <utility>

#include "graft/dnn/claim.h"
#include "graft/dnn/convolution_algorithms.h"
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

bool has_unit_strides(const ConvGeometry& g) {
  return g.height().stride == 1 && g.width().stride == 1;
}

// Each phase is computed into the workspace and then spread over the result. Their packed filters
// follow each other.
class Phases {
 public:
  explicit Phases(const PlanarConvolution& forward)
      : g_(forward.g), epilogue_(forward.epilogue), threads_(forward.threads) {
    const std::vector<Phase> phases = phases_of(forward);
    int64_t pixels = 0;
    for (const Phase& phase : phases) pixels += phase.conv.g.output_pixels();
    has_gaps_ = pixels < g_.input_pixels();
    finishes_late_ =
        epilogue_.has_residual || (has_gaps_ && epilogue_.activation != Activation::Identity);
    for (Phase phase : phases) {
      if (finishes_late_) phase.conv.epilogue = {.has_bias = epilogue_.has_bias};
      Kernel kernel = fastest(planar_convolutions(), phase.conv)->bind(phase.conv);
      const size_t bytes = align_up(kernel.packings.at(0).bytes);
      const bool is_direct = is_evenly_spaced(phase) && kernel.output_row != 0;
      parts_.push_back({phase, std::move(kernel), filter_bytes_, is_direct});
      filter_bytes_ += bytes;
      const int64_t floats = g_.batch * phase.conv.g.output_pixels() * g_.input_channels();
      if (!is_direct) result_bytes_ = std::max(result_bytes_, align_up(floats * sizeof(float)));
    }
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
    const int64_t channels = g_.input_channels();
    const auto* bias = epilogue_.has_bias ? args.input<float>(Epilogue::bias_input()) : nullptr;
    if (has_gaps_) {
      for_all_pixels([&](int64_t begin, int64_t end) {
        if (bias == nullptr) std::fill(output + begin, output + end, 0.0F);
        for (int64_t i = begin; bias != nullptr && i < end; i += channels) {
          copy_short_run(bias, channels, output + i);
        }
      });
    }
    for (const Part& part : parts_) {
      const void* const inputs[] = {args.input<std::byte>(0) + part.filter_offset, args.inputs[1],
                                    bias};
      void* const result = part.is_direct ? output + part.phase.top * channels
                                          : reinterpret_cast<float*>(args.workspace);
      part.kernel.run({.inputs = inputs,
                       .outputs = &result,
                       .workspace = args.workspace + result_bytes_,
                       .output_pitch = part.is_direct ? g_.height().stride * channels : 0});
      if (!part.is_direct) spread(part.phase, static_cast<const float*>(result), output);
    }
    if (!finishes_late_) return;
    for_all_pixels([&](int64_t begin, int64_t end) {
      const float* residual =
          epilogue_.has_residual ? args.input<float>(epilogue_.residual_input()) + begin : nullptr;
      finish_(epilogue_, residual, output + begin, end - begin, 1, 0);
    });
  }

 private:
  struct Part {
    Phase phase;
    Kernel kernel;
    size_t filter_offset;
    // True if the kernel stores its pixels in their places.
    bool is_direct;
  };

  bool is_evenly_spaced(const Phase& phase) const {
    return g_.width().input == 1 &&
           (g_.batch == 1 ||
            phase.conv.g.height().output * g_.height().stride == g_.height().input);
  }

  // Calls `function(begin, end)` for parts of the result that hold whole pixels, side by side.
  template <class Function>
  void for_all_pixels(const Function& function) const {
    const int64_t pixels = g_.batch * g_.input_pixels();
    const int64_t channels = g_.input_channels();
    parallel_ranges(
        threads_for(threads_, pixels * channels), pixels,
        [&](int64_t begin, int64_t end, int) { function(begin * channels, end * channels); });
  }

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
          copy_short_run(result + (line * width + i) * channels, channels,
                         output + pixel * channels);
        }
      }
    });
  }

  ConvGeometry g_;
  Epilogue epilogue_;
  simd::EpilogueFunction finish_ = simd::epilogue_function();
  int threads_;
  std::vector<Part> parts_;
  size_t filter_bytes_ = 0;
  size_t result_bytes_ = 0;
  // True if some pixels receive no tap.
  bool has_gaps_;
  // True if the residual and the activation are left to a last pass.
  bool finishes_late_;
};

}  // namespace

std::optional<PlanarConvolution> single_phase(const PlanarConvolution& forward) {
  if (!has_unit_strides(forward.g)) return std::nullopt;
  return phases_of(forward).at(0).conv;
}

Priority phases_priority(const PlanarConvolution& forward) {
  const bool applies = !has_unit_strides(forward.g) &&
                       std::ranges::all_of(phases_of(forward), [](const Phase& phase) {
                         return fastest(planar_convolutions(), phase.conv) != nullptr;
                       });
  return priority_if(applies, Priority::High);
}

Kernel bind_phases(const PlanarConvolution& forward) { return Phases(forward).kernel(); }

}  // namespace graft::dnn
