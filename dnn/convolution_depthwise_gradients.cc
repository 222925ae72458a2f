#include "graft/dnn/convolution_depthwise_gather.h"

#include "graft/dnn/convolution_planar.h"
#include "graft/dnn/gemm.h"
#include "graft/dnn/simd/depthwise_gather.h"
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

}  // namespace

Priority depthwise_gather_priority(const Convolution::Param& param, const Problem& problem) {
  const std::optional<PlanarConvolution> conv = forward_of(param, problem);
  if (!conv) return Priority::NotApplicable;
  const ConvGeometry& g = conv->g;
  const auto reaching = [](const ConvAxis& axis) {
    return divide_up(axis.kernel, axis.dilation == 1 ? axis.stride : 1);
  };
  const bool applies = g.groups > 1 && g.group_inputs == 1 && g.group_outputs == 1 &&
                       (g.height().stride > 1 || g.width().stride > 1) &&
                       reaching(g.height()) * reaching(g.width()) <= simd::most_gathered_taps;
  return applies ? Priority::Highest : Priority::NotApplicable;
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
