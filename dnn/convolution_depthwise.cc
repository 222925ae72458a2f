#include "graft/dnn/convolution_depthwise.h"

#include "graft/dnn/fused_epilogue.h"
#include "graft/dnn/gemm.h"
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

class Depthwise {
 public:
  explicit Depthwise(const PlanarConvolution& conv)
      : conv_(widest(conv)),
        epilogue_(conv.epilogue),
        kernel_(simd::depthwise_kernel(conv_.g.height(), conv_.g.width())),
        threads_(threads_for(conv.threads, static_cast<int64_t>(conv.g.flops() / 8))),
        share_bytes_(align_up(kernel_.input_rows * sizeof(float*))) {
    const ConvAxis& height = conv_.g.height();
    if (height.pad_begin > 0 ||
        !height.contains(height.source(height.output - 1, height.kernel - 1))) {
      zeros_.resize(conv_.g.width().input * conv_.g.groups);
    }
  }

  Kernel kernel() const {
    return {.run = *this,
            .workspace_bytes = threads_ * share_bytes_,
            .packings = {packing()},
            .overwritable_inputs = epilogue_.overwritable_inputs(),
            .flops = conv_.g.flops(),
            .held_bytes = zeros_.size() * sizeof(float)};
  }

  void operator()(const KernelArgs& args) const {
    const int64_t height = conv_.g.height().output;
    parallel_ranges(threads_, conv_.g.batch * height, [&](int64_t line, int64_t end, int piece) {
      auto* inputs = reinterpret_cast<const float**>(args.workspace + piece * share_bytes_);
      while (line < end) {
        const int64_t rows = std::min({kernel_.rows, end - line, height - line % height});
        convolve(args, line / height, line % height, rows, inputs);
        line += rows;
      }
    });
  }

 private:
  Packing packing() const {
    const int64_t lanes = kernel_.lanes;
    const auto pack = [conv = conv_, lanes](const void* filter, float* packed, int64_t vector) {
      const ConvGeometry& g = conv.g;
      const int64_t first = vector * lanes;
      PanelSource source = conv.filter_columns(filter, first, 1);
      source.columns = {std::min(lanes, g.groups - first), conv.filter.group};
      std::swap(source.middle, source.outer);
      pack_panel(source, lanes, packed + first * g.taps());
    };
    const int64_t vectors = divide_up(conv_.g.groups, lanes);
    return conv_.filter_packing(cat("columns of ", conv_.g.height().kernel, "x", lanes),
                                vectors * lanes * conv_.g.taps(), vectors, pack);
  }

  void convolve(const KernelArgs& args, int64_t image, int64_t row, int64_t rows,
                const float** inputs) const {
    const ConvGeometry& g = conv_.g;
    const ConvAxis& height = g.height();
    const float* x = args.input<float>(conv_.x_input) + image * g.input_pixels() * g.groups;
    // An input row that only an unstored output reads may be any row.
    const float* outside = zeros_.empty() ? x : zeros_.data();
    for (int64_t i = 0; i < kernel_.input_rows; ++i) {
      const int64_t source = height.source(row, i);
      inputs[i] = height.contains(source) ? x + source * g.width().input * g.groups : outside;
    }
    const simd::Destination output = epilogue_.destination(args, g.groups)
                                         .at((image * height.output + row) * g.width().output, 0);
    kernel_.convolve({inputs, args.input<float>(conv_.filter_input), height.kernel, g.width(),
                      g.groups, rows, output});
    epilogue_.complete(output, rows * g.width().output, g.groups);
  }

  PlanarConvolution conv_;
  FusedEpilogue epilogue_;
  simd::DepthwiseKernel kernel_;
  int threads_;
  size_t share_bytes_;
  std::vector<float> zeros_;
};

// Where it applies, nothing else comes near it.
double estimated_time(const PlanarConvolution& conv) {
  return conv.g.group_inputs == 1 && conv.g.group_outputs == 1 ? 0 : PlanarAlgorithm::never;
}

}  // namespace

const PlanarAlgorithm depthwise_convolution{
    estimated_time, [](const PlanarConvolution& conv) { return Depthwise(conv).kernel(); }};

}  // namespace graft::dnn
