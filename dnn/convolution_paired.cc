#include "graft/dnn/convolution_paired.h"

#include "graft/dnn/convolution_windows.h"
#include "graft/dnn/paired_gemm.h"
#include "graft/dnn/piece_scratch.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

class PairedConvolution {
 public:
  explicit PairedConvolution(const PlanarConvolution& conv)
      : conv_(conv),
        epilogue_(conv.epilogue),
        windows_(conv.g),
        gemm_(conv.g.taps() * conv.g.group_inputs, conv.g.group_outputs),
        shares_(gemm_.shares(conv.threads, conv.g.batch * conv.g.output_pixels())),
        block_(std::min(shares_.most_rows(), gemm_.block_rows())),
        window_bytes_(windows_.scratch_bytes(block_)),
        share_bytes_(window_bytes_ + gemm_.scratch_bytes(block_)) {}

  Kernel kernel() const {
    return {.run = *this,
            .workspace_bytes = shares_.count() * share_bytes_,
            .packings = {packing()},
            .overwritable_inputs = epilogue_.overwritable_inputs(),
            .flops = conv_.g.flops(),
            .output_row = epilogue_.output_row(conv_.g.group_outputs)};
  }

  BandKernel bands() const {
    const int64_t width = conv_.g.width().output;
    const auto run = [self = *this, width](const KernelArgs& args, const Band& band) {
      self.convolve(args, {band.rows.begin * width, band.rows.end * width},
                    {0, self.gemm_.nr_panels()}, args.workspace);
    };
    return {.whole = kernel(),
            .run = run,
            .height = conv_.g.height(),
            .fewest_rows = divide_up(block_, 2 * width)};
  }

  void operator()(const KernelArgs& args) const {
    shares_.run([&](IndexRange pixels, IndexRange panels, int piece) {
      const PieceScratch scratch(args.workspace, piece, share_bytes_);
      convolve(args, pixels, panels, scratch.data());
    });
  }

 private:
  Packing packing() const {
    const PlanarConvolution::Filter& f = conv_.filter;
    const ConvGeometry& g = conv_.g;
    const PanelSource matrix{nullptr,
                             {g.group_outputs, f.output},
                             {g.group_inputs, f.input},
                             {g.width().kernel, f.column},
                             {g.height().kernel, f.row}};
    Packing result = gemm_.packing(conv_.filter_input, matrix, conv_.threads);
    result.format += cat(" from ", f.origin);
    result.pack = [origin = f.origin, pack = result.pack](const void* filter, void* packed) {
      pack(static_cast<const float*>(filter) + origin, packed);
    };
    return result;
  }

  void convolve(const KernelArgs& args, IndexRange pixels, IndexRange panels,
                std::byte* scratch) const {
    const simd::Destination output = epilogue_.destination(args, conv_.g.group_outputs);
    pixels.for_each_block(block_, [&](IndexRange block) {
      gemm_.multiply(windows_.locate(args.input<float>(conv_.x_input), block, scratch),
                     args.input<float>(conv_.filter_input), panels, output.at(block.begin, 0),
                     epilogue_, scratch + window_bytes_);
    });
  }

  PlanarConvolution conv_;
  FusedEpilogue epilogue_;
  Windows windows_;
  PairedGemm gemm_;
  GemmShares shares_;
  int64_t block_;
  size_t window_bytes_;
  size_t share_bytes_;
};

double paired_time(const PlanarConvolution& conv) {
  const ConvGeometry& g = conv.g;
  if (!conv.filter_lasts || g.groups > 1 || !Windows::are_practical(g)) {
    return PlanarAlgorithm::never;
  }
  const int64_t rows = g.batch * g.output_pixels();
  const int64_t depth = g.taps() * g.group_inputs;
  // Along a single axis, as in speech, small errors shift phases, and this rounds worse than
  // `Gemm`.
  const bool pays = g.width().input > 1 && PairedGemm::pays(depth, g.group_outputs);
  const double share = pays ? 0.83 : 1.5;
  constexpr double packing = 8;  // For each vector of each window.
  return share * conv.product_time(1, rows, depth) +
         packing * static_cast<double>(rows) * PlanarConvolution::vectors(depth);
}

}  // namespace

const PlanarAlgorithm paired_convolution = planar_algorithm<PairedConvolution>(paired_time);

}  // namespace graft::dnn
