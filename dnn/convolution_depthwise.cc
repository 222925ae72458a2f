#include "graft/dnn/convolution_depthwise.h"

#include "graft/dnn/fused_epilogue.h"
#include "graft/dnn/gemm.h"
#include "graft/dnn/processor.h"
#include "graft/dnn/simd/depthwise.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

// The kernel's tiles are wide, so a single axis is better taken as the width.
PlanarConvolution widest(PlanarConvolution conv) {
  const ConvAxis& width = conv.g.width();
  if (width.input == 1 && width.output == 1 && width.kernel == 1) conv.swap_axes();
  return conv;
}

bool has_groups(const ConvGeometry& g) { return g.group_inputs > 1 || g.group_outputs > 1; }

// The first input channel that an output channel reads, or that the last one does.
int64_t source_of(const ConvGeometry& g, int64_t output) {
  return std::min(output / g.group_outputs, g.groups - 1) * g.group_inputs;
}

// True if each vector of outputs finds its inputs in one vector.
bool groups_fit(const ConvGeometry& g, int64_t lanes) {
  if (g.input_channels() < lanes || g.input_channels() > INT32_MAX) return false;
  for (int64_t first = 0; first < g.output_channels(); first += lanes) {
    if (source_of(g, first + lanes - 1) + g.group_inputs > source_of(g, first) + lanes)
      return false;
  }
  return true;
}

class Depthwise {
 public:
  explicit Depthwise(const PlanarConvolution& conv)
      : conv_(widest(conv)),
        epilogue_(conv.epilogue),
        kernel_(simd::depthwise_kernel(conv_.g.width(), has_groups(conv.g))),
        threads_(threads_for(conv.threads, static_cast<int64_t>(conv.g.flops() / 8))),
        channels_(conv.g.output_channels()),
        filter_rows_(conv_.g.height().kernel * conv.g.group_inputs),
        block_(block_rows()),
        share_bytes_(align_up(block_ * filter_rows_ * sizeof(float*))) {
    if (!has_groups(conv.g)) return;
    sources_.resize(round_up(channels_, kernel_.lanes));
    for (int64_t i = 0; i < std::ssize(sources_); ++i) {
      sources_[i] = static_cast<int32_t>(source_of(conv.g, i));
    }
  }

  Kernel kernel() const {
    return {.run = *this,
            .workspace_bytes = threads_ * share_bytes_,
            .packings = {packing()},
            .overwritable_inputs = epilogue_.overwritable_inputs(),
            .flops = conv_.g.flops(),
            .output_row = epilogue_.output_row(channels_),
            .held_bytes = sources_.size() * sizeof(int32_t)};
  }

  BandKernel bands() const {
    const auto run = [self = *this](const KernelArgs& args, const Band& band) {
      self.convolve(args, 0, band, args.workspace);
    };
    return {.whole = kernel(), .run = run, .height = conv_.g.height(), .takes_ring = true};
  }

  void operator()(const KernelArgs& args) const {
    const int64_t height = conv_.g.height().output;
    parallel_ranges(threads_, conv_.g.batch * height, [&](int64_t line, int64_t end, int piece) {
      while (line < end) {
        const int64_t top = line % height;
        const int64_t rows = std::min(end - line, height - top);
        convolve(args, line / height, {{top, top + rows}}, args.workspace + piece * share_bytes_);
        line += rows;
      }
    });
  }

 private:
  // The kernel goes down the rows of a call several times.
  int64_t block_rows() const {
    const auto budget = static_cast<int64_t>(cache_sizes().l2 / sizeof(float) / 8);
    return std::clamp<int64_t>(budget / (conv_.g.width().output * channels_), 2, 8);
  }

  Packing packing() const {
    const int64_t lanes = kernel_.lanes;
    const auto pack = [conv = conv_, lanes](const void* filter, float* packed, int64_t vector) {
      const ConvGeometry& g = conv.g;
      const int64_t first = vector * lanes;
      const int64_t count = std::min(lanes, g.output_channels() - first);
      const int64_t size = g.taps() * g.group_inputs * lanes;
      packed += vector * size;
      if (count < lanes) std::fill_n(packed, size, 0.0F);
      for (int64_t lane = 0; lane < count; ++lane) {
        const PanelSource s = conv.filter_columns(filter, first + lane, 1);
        float* to = packed + lane;
        for (int64_t row = 0; row < s.outer.count; ++row) {
          for (int64_t input = 0; input < s.inner.count; ++input) {
            const float* from = s.data + row * s.outer.stride + input * s.inner.stride;
            for (int64_t i = 0; i < s.middle.count; ++i, to += lanes)
              *to = from[i * s.middle.stride];
          }
        }
      }
    };
    const int64_t vectors = divide_up(channels_, lanes);
    return conv_.filter_packing(cat("vectors of ", lanes, " channels"),
                                vectors * lanes * conv_.g.taps() * conv_.g.group_inputs, vectors,
                                pack);
  }

  void convolve(const KernelArgs& args, int64_t image, const Band& band, std::byte* scratch) const {
    const ConvGeometry& g = conv_.g;
    const ConvAxis& height = g.height();
    const int64_t row_floats = g.width().input * g.input_channels();
    const float* x = args.input<float>(conv_.x_input) + image * height.input * row_floats;
    auto* const inputs = reinterpret_cast<const float**>(scratch);
    band.rows.for_each_block(block_, [&](IndexRange rows) {
      const float** next = inputs;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t tap = 0; tap < height.kernel; ++tap) {
          const int64_t source = height.source(row, tap);
          const int64_t place = band.ring > 0 ? source % band.ring : source;
          next = std::fill_n(next, g.group_inputs,
                             height.contains(source) ? x + place * row_floats : nullptr);
        }
      }
      const simd::Destination output =
          epilogue_.destination(args, channels_)
              .at((image * height.output + rows.begin) * g.width().output, 0);
      kernel_.convolve({inputs, args.input<float>(conv_.filter_input), filter_rows_, g.width(),
                        g.input_channels(), channels_, rows.size(), output, sources_.data(),
                        g.group_inputs});
      epilogue_.complete(output, rows.size() * g.width().output, channels_);
    });
  }

  PlanarConvolution conv_;
  FusedEpilogue epilogue_;
  simd::DepthwiseKernel kernel_;
  int threads_;
  int64_t channels_;
  int64_t filter_rows_;
  int64_t block_;
  size_t share_bytes_;
  std::vector<int32_t> sources_;
};

double forward_depthwise_time(const PlanarConvolution& conv) {
  const ConvGeometry& g = conv.g;
  if (has_groups(g) && !groups_fit(g, simd::gemm_kernel().lanes)) return PlanarAlgorithm::never;
  // For each tap, and for starting a vector of sums and storing it.
  const double tap = has_groups(g) ? 1.8 : 1;
  constexpr double ends = 5;
  return static_cast<double>(g.batch * g.output_pixels()) *
         PlanarConvolution::vectors(g.output_channels()) *
         (tap * static_cast<double>(g.taps() * g.group_inputs) + ends);
}

}  // namespace

const PlanarAlgorithm depthwise_convolution = planar_algorithm<Depthwise>(forward_depthwise_time);

}  // namespace graft::dnn
