#include "graft/dnn/convolution_merged_phases.h"

#include <utility>

#include "graft/dnn/convolution_gemm.h"
#include "graft/dnn/convolution_windows.h"
#include "graft/dnn/fused_epilogue.h"
#include "graft/dnn/piece_scratch.h"
#include "graft/dnn/processor.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

// An output of the merged axis is a stride's worth of positions, of which the padding cuts some
// off.
ConvAxis merged_axis(const ConvAxis& forward) {
  const int64_t first = forward.pad_begin / forward.stride;
  ConvAxis axis;
  axis.kernel = forward.kernel / forward.stride;
  axis.pad_begin = axis.kernel - 1 - first;
  axis.input = forward.output;
  axis.output = divide_up(forward.pad_begin + forward.input, forward.stride) - first;
  return axis;
}

// Its inputs are x, the filter as HWIO, and the bias. A residual is added later, and then so is the
// activation applied.
PlanarConvolution merged(const PlanarConvolution& forward) {
  const ConvGeometry& g = forward.g;
  PlanarConvolution conv{.g = g, .epilogue = forward.epilogue, .filter_lasts = true};
  conv.g.batch = 1;
  conv.g.axes[1] = merged_axis(g.height());
  conv.g.axes[2] = merged_axis(g.width());
  conv.g.group_inputs = g.group_outputs;
  const int64_t outputs = conv.g.group_outputs =
      g.height().stride * g.width().stride * g.group_inputs;
  const int64_t tap = g.group_outputs * outputs;
  conv.filter = {.output = 1, .input = outputs, .row = conv.g.width().kernel * tap, .column = tap};
  if (std::exchange(conv.epilogue.has_residual, false)) {
    conv.epilogue.activation = Activation::Identity;
  }
  return conv;
}

std::vector<float> merged_filter(const PlanarConvolution& forward, const float* filter) {
  const ConvGeometry& g = forward.g;
  const ConvAxis& height = g.height();
  const ConvAxis& width = g.width();
  const PlanarConvolution::Filter& steps = forward.filter;
  std::vector<float> result;
  result.reserve(g.taps() * g.group_inputs * g.group_outputs);
  for (int64_t top = height.kernel - height.stride; top >= 0; top -= height.stride) {
    for (int64_t left = width.kernel - width.stride; left >= 0; left -= width.stride) {
      for (int64_t input = 0; input < g.group_outputs; ++input) {
        for (int64_t phase = 0; phase < height.stride * width.stride; ++phase) {
          const float* from = filter + input * steps.output +
                              (top + phase / width.stride) * steps.row +
                              (left + phase % width.stride) * steps.column;
          for (int64_t i = 0; i < g.group_inputs; ++i) result.push_back(from[i * steps.input]);
        }
      }
    }
  }
  return result;
}

class MergedPhases {
 public:
  explicit MergedPhases(const PlanarConvolution& forward)
      : forward_(forward),
        merged_(merged(forward)),
        product_(gemm_convolution.bind_bands(merged_)),
        threads_(threads_for(forward.threads, static_cast<int64_t>(forward.g.flops() / 16))),
        row_floats_(merged_.g.width().output * merged_.g.group_outputs),
        band_(std::max(product_.fewest_rows,
                       static_cast<int64_t>(cache_sizes().l2 / sizeof(float) / 8) / row_floats_)),
        band_bytes_(align_up(band_ * row_floats_ * sizeof(float))),
        share_bytes_(band_bytes_ + align_up(product_.whole.workspace_bytes)) {}

  Kernel kernel() const {
    Kernel result{.run = *this,
                  .workspace_bytes = threads_ * share_bytes_,
                  .packings = {filter_packing()},
                  .flops = forward_.g.flops()};
    if (forward_.epilogue.has_bias) result.packings.push_back(bias_packing());
    return result;
  }

  void operator()(const KernelArgs& args) const {
    const int64_t height = merged_.g.height().output;
    parallel_ranges(threads_, forward_.g.batch * height, [&](int64_t line, int64_t end, int piece) {
      const PieceScratch scratch(args.workspace, piece, share_bytes_);
      while (line < end) {
        const int64_t top = line % height;
        const int64_t rows = std::min({band_, end - line, height - top});
        convolve(args, line / height, {top, top + rows}, scratch.data());
        line += rows;
      }
    });
  }

 private:
  Packing filter_packing() const {
    const Packing& own = product_.whole.packings.at(0);
    const PlanarConvolution::Filter& steps = forward_.filter;
    const std::array strides{steps.output, steps.input, steps.row, steps.column};
    const std::array phases{forward_.g.height().stride, forward_.g.width().stride};
    return {0, cat(phases, " phases by ", strides, " merged into ", own.format), own.bytes,
            [forward = forward_, pack = own.pack](const void* filter, void* packed) {
              pack(merged_filter(forward, static_cast<const float*>(filter)).data(), packed);
            }};
  }

  Packing bias_packing() const {
    const int64_t channels = forward_.g.group_inputs;
    const int64_t count = merged_.g.group_outputs;
    return {Epilogue::bias_input(), cat(channels, " floats repeated to ", count),
            count * sizeof(float), [=](const void* bias, void* packed) {
              for (int64_t i = 0; i < count; i += channels) {
                std::copy_n(static_cast<const float*>(bias), channels,
                            static_cast<float*>(packed) + i);
              }
            }};
  }

  void convolve(const KernelArgs& args, int64_t image, IndexRange rows, std::byte* scratch) const {
    const ConvGeometry& g = forward_.g;
    const void* const inputs[] = {
        args.input<float>(1) + image * g.output_pixels() * g.group_outputs, args.inputs[0],
        forward_.epilogue.has_bias ? args.inputs[Epilogue::bias_input()] : nullptr};
    auto* const band = reinterpret_cast<float*>(scratch);
    void* const origin = band - rows.begin * row_floats_;
    product_.run({inputs, &origin, scratch + band_bytes_}, {rows});

    const ConvAxis& height = g.height();
    const int64_t cut = height.pad_begin % height.stride;
    const int64_t run = g.width().stride * g.group_inputs;
    const int64_t size = g.width().input * g.group_inputs;
    const IndexRange targets{std::max<int64_t>(0, rows.begin * height.stride - cut),
                             std::min(height.input, rows.end * height.stride - cut)};
    const int64_t first = (image * height.input + targets.begin) * size;
    float* const result = args.output<float>(0) + first;
    for (int64_t i = 0; i < targets.size(); ++i) {
      const int64_t row = targets.begin + i + cut;
      spread(band + (row / height.stride - rows.begin) * row_floats_ + row % height.stride * run,
             result + i * size);
    }
    if (const Epilogue& epilogue = forward_.epilogue; epilogue.has_residual) {
      finish_(epilogue, args.input<float>(epilogue.residual_input()) + first, result,
              targets.size() * size, 1, 0);
    }
  }

  // One row of the result, from a run of each merged pixel.
  void spread(const float* from, float* to) const {
    const ConvAxis& width = forward_.g.width();
    const int64_t channels = forward_.g.group_inputs;
    const int64_t run = width.stride * channels;
    const int64_t pixel = merged_.g.group_outputs;
    int64_t skipped = width.pad_begin % width.stride * channels;
    for (int64_t left = width.input * channels; left > 0; from += pixel, skipped = 0) {
      const int64_t count = std::min(run - skipped, left);
      copy_short_run(from + skipped, count, to);
      to += count;
      left -= count;
    }
  }

  PlanarConvolution forward_;
  PlanarConvolution merged_;
  BandKernel product_;
  simd::EpilogueFunction finish_ = simd::epilogue_function();
  int threads_;
  int64_t row_floats_;
  int64_t band_;
  size_t band_bytes_;
  size_t share_bytes_;
};

}  // namespace

Priority merged_phases_priority(const PlanarConvolution& forward) {
  const ConvGeometry& g = forward.g;
  const auto suits = [](const ConvAxis& axis) {
    return axis.dilation == 1 && axis.kernel % axis.stride == 0;
  };
  const int64_t phases = g.height().stride * g.width().stride;
  // Packing allocates, so it must not happen in every run.
  if (!forward.filter_lasts || g.groups > 1 || phases == 1 || !suits(g.height()) ||
      !suits(g.width()) || !Windows::are_practical(merged(forward).g)) {
    return Priority::NotApplicable;
  }
  // Separate phases with several taps may save multiplications by Winograd's method.
  const bool wins = g.taps() == phases || g.group_inputs < 2 * simd::gemm_kernel().lanes;
  return wins ? Priority::Highest : Priority::Low;
}

Kernel bind_merged_phases(const PlanarConvolution& forward) {
  return MergedPhases(forward).kernel();
}

}  // namespace graft::dnn
