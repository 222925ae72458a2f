#include "graft/dnn/convolution_gemm.h"

#include "graft/dnn/convolution_windows.h"
#include "graft/dnn/fused_epilogue.h"
#include "graft/dnn/piece_scratch.h"
#include "graft/dnn/processor.h"

namespace graft::dnn {
namespace {

// The contiguous part of a window, whatever the size of the image.
int64_t joined_run(const ConvGeometry& g) {
  const ConvAxis& axis = g.width().input == 1 && g.width().kernel == 1 ? g.height() : g.width();
  return g.group_inputs * (g.groups == 1 && axis.dilation == 1 ? axis.kernel : 1);
}

class GemmConvolution {
 public:
  explicit GemmConvolution(const PlanarConvolution& conv)
      : conv_(conv),
        epilogue_(conv.epilogue),
        windows_(conv.g),
        gemm_(conv.g.group_outputs, conv.g.groups, joined_run(conv.g)),
        depth_(conv.g.taps() * conv.g.group_inputs),
        shares_(conv.threads, conv.g.batch * conv.g.output_pixels(), gemm_, depth_,
                windows_.floats_per_window()),
        block_(std::min(shares_.most_rows(), windows_.block_size())),
        share_bytes_(windows_.scratch_bytes(block_)),
        filter_stays_(gemm_.packed_width() * depth_ * sizeof(float) <= cache_sizes().l2 / 8) {}

  Kernel kernel() const {
    const auto pack = [conv = conv_, gemm = gemm_, depth = depth_](const void* filter,
                                                                   float* packed, int64_t index) {
      const Panel& panel = gemm.panels()[index];
      pack_panel(conv.filter_columns(filter, panel.first_column, panel.columns), panel.width,
                 packed + panel.position * depth);
    };
    return {.run = *this,
            .workspace_bytes = shares_.count() * share_bytes_,
            .packings = {conv_.filter_packing(gemm_.to_string(), gemm_.packed_width() * depth_,
                                              std::ssize(gemm_.panels()), pack)},
            .overwritable_inputs = epilogue_.overwritable_inputs(),
            .flops = conv_.g.flops(),
            .output_row = epilogue_.output_row(conv_.g.output_channels())};
  }

  BandKernel bands() const {
    const int64_t width = conv_.g.width().output;
    const auto run = [self = *this, width](const KernelArgs& args, const Band& band) {
      self.convolve(args, {band.rows.begin * width, band.rows.end * width},
                    {0, std::ssize(self.gemm_.panels())}, args.workspace);
    };
    return {.whole = kernel(),
            .run = run,
            .height = conv_.g.height(),
            .fewest_rows = divide_up(filter_stays_ ? divide_up(block_, 4) : block_, width)};
  }

  void operator()(const KernelArgs& args) const {
    shares_.run([&](IndexRange pixels, IndexRange panels, int piece) {
      const PieceScratch scratch(args.workspace, piece, share_bytes_);
      convolve(args, pixels, panels, scratch.data());
    });
  }

 private:
  void convolve(const KernelArgs& args, IndexRange pixels, IndexRange panels,
                std::byte* scratch) const {
    pixels.for_each_block(block_, [&](IndexRange block) {
      const IndexRange next{block.end, std::min(block.end + block.size(), pixels.end)};
      multiply(args, block, next, panels, scratch);
    });
  }

  void multiply(const KernelArgs& args, IndexRange pixels, IndexRange next_pixels,
                IndexRange panels, std::byte* scratch) const {
    const ConvGeometry& g = conv_.g;
    const simd::RowSet all = windows_.locate(args.input<float>(conv_.x_input), pixels, scratch);
    const auto* filter = args.input<float>(conv_.filter_input);
    const simd::Destination output = epilogue_.destination(args, g.output_channels());
    // While the filter stays in the cache, the products are free to fetch the next input instead.
    const std::span next_input =
        filter_stays_ ? windows_.input_of(args.input<float>(conv_.x_input), next_pixels)
                      : std::span<const float>();
    for (int64_t i = panels.begin; i < panels.end; ++i) {
      const Panel& panel = gemm_.panels()[i];
      simd::RowSet group = all;
      if (g.groups > 1) group.data += panel.first_column / g.group_outputs * g.group_inputs;
      const simd::Destination c = output.at(pixels.begin, panel.first_column);
      const int64_t next = i + 1 < panels.end ? i + 1 : panels.begin;
      gemm_.multiply(group, panel, gemm_.packed_panel(filter, i, depth_).data(), c,
                     next_input.empty() ? gemm_.packed_panel(filter, next, depth_)
                                        : part_of(next_input, i - panels.begin, panels.size()));
      epilogue_.complete(c, pixels.size(), panel.columns);
    }
  }

  PlanarConvolution conv_;
  FusedEpilogue epilogue_;
  Windows windows_;
  Gemm gemm_;
  int64_t depth_;
  GemmShares shares_;
  int64_t block_;
  size_t share_bytes_;
  bool filter_stays_;
};

double estimated_time(const PlanarConvolution& conv) {
  const ConvGeometry& g = conv.g;
  if (!Windows::are_practical(g)) return PlanarAlgorithm::never;
  const double time = conv.product_time(1, g.batch * g.output_pixels(), g.taps() * g.group_inputs);
  if (!Gemm::takes_single_columns(g.group_outputs, joined_run(g))) return time;
  return 2 * time * static_cast<double>(g.group_outputs) /
         static_cast<double>(simd::gemm_kernel().lanes);
}

}  // namespace

const PlanarAlgorithm gemm_convolution = planar_algorithm<GemmConvolution>(estimated_time);

}  // namespace graft::dnn
