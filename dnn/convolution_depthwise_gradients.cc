#include "graft/dnn/convolution_depthwise_gradients.h"

#include "graft/dnn/claim.h"
#include "graft/dnn/gemm.h"
#include "graft/dnn/simd/depthwise_gradients.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

std::optional<PlanarConvolution> forward_of(const Convolution::Param& param,
                                            const Problem& problem) {
  return PlanarConvolution::of(ConvGeometry::of_backward_data(param, problem), problem);
}

// The taps that reach each input position along one axis.
struct Reaching {
  Reaching(const ConvAxis& axis, int64_t gradient_step, int64_t filter_step) {
    for (int64_t position = 0; position < axis.input; ++position) {
      for (int64_t tap = 0; tap < axis.kernel; ++tap) {
        const int64_t distance = position - axis.source(0, tap);
        if (distance < 0 || distance % axis.stride != 0) continue;
        const int64_t output = distance / axis.stride;
        if (output < axis.output) taps.push_back({output * gradient_step, tap * filter_step});
      }
      ends.push_back(std::ssize(taps));
    }
  }

  std::span<const simd::GatheredTap> at(int64_t position) const {
    const int64_t begin = position == 0 ? 0 : ends[position - 1];
    return std::span(taps).subspan(begin, ends[position] - begin);
  }

  size_t bytes() const { return taps.size() * sizeof(taps[0]) + ends.size() * sizeof(ends[0]); }

  std::vector<simd::GatheredTap> taps;
  std::vector<int64_t> ends;
};

// A row of all the channels for each tap.
Packing packing_of(PlanarConvolution conv) {
  conv.filter_input = 0;
  const int64_t channels = conv.g.groups;
  const auto pack = [conv, channels](const void* filter, float* packed, int64_t /*part*/) {
    PanelSource source = conv.filter_columns(filter, 0, 1);
    source.columns = {channels, conv.filter.group};
    pack_panel(source, channels, packed);
  };
  return conv.filter_packing("rows of channels", conv.g.taps() * channels, 1, pack);
}

bool is_depthwise(const ConvGeometry& g) {
  return g.groups > 1 && g.group_inputs == 1 && g.group_outputs == 1;
}

// Threads divide the output's rows, and each keeps sums of its own in the workspace.
class FilterGradient {
 public:
  explicit FilterGradient(const PlanarConvolution& conv)
      : conv_(conv),
        channels_(conv.g.groups),
        pitch_(odd_lines(channels_)),
        lines_(conv.g.batch * conv.g.height().output),
        threads_(static_cast<int>(std::min<int64_t>(
            lines_, threads_for(conv.threads, static_cast<int64_t>(conv.g.flops() / 8))))),
        zeros_(conv.g.width().input * channels_) {}

  Kernel kernel() const {
    return {.run = *this,
            .workspace_bytes = threads_ * taps * pitch_ * sizeof(float),
            .flops = conv_.g.flops(),
            .held_bytes = zeros_.size() * sizeof(float)};
  }

  void operator()(const KernelArgs& args) const {
    auto* sums = reinterpret_cast<float*>(args.workspace);
    parallel_ranges(threads_, lines_, [&](int64_t begin, int64_t end, int piece) {
      float* own = sums + piece * taps * pitch_;
      std::fill_n(own, taps * pitch_, 0.0F);
      for (int64_t line = begin; line < end; ++line) add_(row_of(args, line), own, pitch_);
    });
    const PlanarConvolution::Filter& filter = conv_.filter;
    for (int64_t tap = 0; tap < taps; ++tap) {
      float* result = args.output<float>(0) + tap / 3 * filter.row + tap % 3 * filter.column;
      for (int64_t c = 0; c < channels_; ++c) {
        float total = 0;
        for (int piece = 0; piece < threads_; ++piece) {
          total += sums[(piece * taps + tap) * pitch_ + c];
        }
        result[c * filter.group] = total;
      }
    }
  }

 private:
  static constexpr int64_t taps = 9;

  simd::FilterGradientRow row_of(const KernelArgs& args, int64_t line) const {
    const ConvAxis& height = conv_.g.height();
    const ConvAxis& width = conv_.g.width();
    // Some rows of a tensor, as far as it has them.
    const auto rows = [&](size_t input, int64_t pixels, int64_t total, IndexRange range) {
      const auto at = [&](int64_t row) {
        return args.input<float>(input) + std::clamp<int64_t>(row, 0, total) * pixels * channels_;
      };
      return std::span(at(range.begin), at(range.end));
    };
    const int64_t top = line / height.output * height.input;
    const int64_t next = top + height.source(line % height.output, 2) + 1;
    simd::FilterGradientRow row{
        .gradient = args.input<float>(1) + line * width.output * channels_,
        .channels = channels_,
        .input_width = width.input,
        .output_width = width.output,
        .stride = width.stride,
        .pad = width.pad_begin,
        .next_input = rows(0, width.input, conv_.g.batch * height.input,
                           {next, next + std::min<int64_t>(height.stride, 3)}),
        .next_gradient = rows(1, width.output, lines_, {line + 1, line + 2})};
    for (int tap = 0; tap < 3; ++tap) {
      const int64_t source = height.source(line % height.output, tap);
      row.inputs[tap] = height.contains(source)
                            ? args.input<float>(0) + (top + source) * width.input * channels_
                            : zeros_.data();
    }
    return row;
  }

  PlanarConvolution conv_;
  int64_t channels_;
  int64_t pitch_;
  int64_t lines_;
  int threads_;
  std::vector<float> zeros_;
  simd::FilterGradientRowFunction add_ = simd::filter_gradient_row_function();
};

double filter_gradient_time(const PlanarConvolution& conv) {
  const ConvGeometry& g = conv.g;
  const bool applies =
      is_depthwise(g) && g.height().kernel == 3 && g.width().kernel == 3 && g.width().dilation == 1;
  return applies ? 0 : PlanarAlgorithm::never;
}

}  // namespace

const PlanarAlgorithm depthwise_3x3_filter_gradient{
    filter_gradient_time,
    [](const PlanarConvolution& conv) { return FilterGradient(conv).kernel(); }};

Priority depthwise_gather_priority(const Convolution::Param& param, const Problem& problem) {
  const std::optional<PlanarConvolution> conv = forward_of(param, problem);
  if (!conv) return Priority::NotApplicable;
  const ConvGeometry& g = conv->g;
  const auto reaching = [](const ConvAxis& axis) {
    return divide_up(axis.kernel, axis.dilation == 1 ? axis.stride : 1);
  };
  const bool applies = is_depthwise(g) && (g.height().stride > 1 || g.width().stride > 1) &&
                       reaching(g.height()) * reaching(g.width()) <= simd::most_gathered_taps;
  return priority_if(applies, Priority::Highest);
}

Kernel bind_depthwise_gather(const Convolution::Param& param, const Problem& problem) {
  const PlanarConvolution conv = forward_of(param, problem).value();
  const ConvGeometry& g = conv.g;
  const int64_t channels = g.groups;
  const Reaching rows(g.height(), g.width().output * channels, g.width().kernel * channels);
  const Reaching columns(g.width(), channels, channels);
  const int threads = threads_for(conv.threads, g.batch * g.input_pixels() * channels);
  const auto run = [=, gather = simd::depthwise_gather_function()](const KernelArgs& args) {
    const int64_t height = g.height().input;
    parallel_ranges(threads, g.batch * height, [&](int64_t begin, int64_t end, int /*piece*/) {
      for (int64_t line = begin; line < end; ++line) {
        gather({args.input<float>(1) + line / height * g.output_pixels() * channels,
                args.input<float>(0), channels, rows.at(line % height), columns.taps, columns.ends},
               args.output<float>(0) + line * g.width().input * channels);
      }
    });
  };
  return {.run = run,
          .packings = {packing_of(conv)},
          .flops = g.flops(),
          .held_bytes = rows.bytes() + columns.bytes()};
}

}  // namespace graft::dnn
