#include "graft/dnn/convolution_winograd.h"

#include "graft/dnn/convolution_tiles.h"
#include "graft/dnn/fused_epilogue.h"
#include "graft/dnn/piece_scratch.h"
#include "graft/dnn/processor.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

// A block of tiles goes through the input transform, and then panel by panel through a product for
// each plane and the output transform, without leaving the cache.
class Winograd {
 public:
  Winograd(const PlanarConvolution& conv, int m, bool streams = false)
      : conv_(conv),
        m_(m),
        streams_(streams),
        tiles_(conv.g, m),
        planes_(tiles_.planes()),
        depth_(conv.g.group_inputs),
        epilogue_(conv.epilogue),
        gemm_(conv.g.group_outputs, conv.g.groups),
        shares_(conv.threads, WinogradTiles::count(conv.g, m), gemm_, planes_ * depth_,
                planes_ * conv.g.input_channels()),
        input_row_(round_up(conv.g.input_channels(), line_floats)),
        block_(block_tiles()),
        input_plane_(odd_lines(block_ * input_row_)),
        product_plane_(odd_lines(block_ * gemm_.widest_panel())),
        filter_plane_(streams ? odd_lines(depth_ * gemm_.widest_panel()) : 0),
        row_offsets_(strided_offsets(block_, input_row_)) {}

  Kernel kernel() const {
    Kernel result{.run = *this,
                  .workspace_bytes = shares_.count() * share_floats() * sizeof(float),
                  .overwritable_inputs = epilogue_.overwritable_inputs(),
                  .flops = conv_.g.flops(),
                  .output_row = epilogue_.output_row(conv_.g.output_channels())};
    if (streams_) return result;
    const auto pack = [self = *this](const void* filter, float* packed, int64_t index) {
      const Panel& panel = self.gemm_.panels()[index];
      self.pack(filter, panel, packed + panel.position * self.planes_ * self.depth_,
                self.depth_ * panel.width);
    };
    result.packings = {conv_.filter_packing(cat(planes_, " Winograd planes in ", gemm_),
                                            gemm_.packed_width() * planes_ * depth_,
                                            std::ssize(gemm_.panels()), pack)};
    return result;
  }

  BandKernel bands() const {
    const ConvAxis& height = conv_.g.height();
    const int64_t across = WinogradTiles::along(conv_.g.width(), m_, conv_.g.width().output);
    const auto run = [self = *this, across](const KernelArgs& args, const Band& band) {
      const auto tile = [&](int64_t row) {
        return WinogradTiles::along(self.conv_.g.height(), self.m_, row) * across;
      };
      self.convolve(args, {tile(band.rows.begin), tile(band.rows.end)},
                    {0, std::ssize(self.gemm_.panels())}, reinterpret_cast<float*>(args.workspace));
    };
    return {.whole = kernel(),
            .run = run,
            .height = height,
            .step = m_ * height.dilation,
            .fewest_rows = m_ * divide_up(2 * block_, 3 * across)};
  }

  void operator()(const KernelArgs& args) const {
    shares_.run([&](IndexRange tiles, IndexRange panels, int piece) {
      const PieceScratch scratch(args.workspace, piece, share_floats() * sizeof(float));
      convolve(args, tiles, panels, reinterpret_cast<float*>(scratch.data()));
    });
  }

 private:
  void convolve(const KernelArgs& args, IndexRange tiles, IndexRange panels, float* inputs) const {
    float* products = inputs + planes_ * input_plane_;
    tiles.for_each_block(block_, [&](IndexRange block) {
      tiles_.transform_inputs(args.input<float>(conv_.x_input), block, inputs, input_row_,
                              input_plane_);
      for (int64_t i = panels.begin; i < panels.end; ++i) {
        const Panel& panel = gemm_.panels()[i];
        const simd::RowSet rows{inputs + panel.first_column / conv_.g.group_outputs * depth_,
                                std::span(row_offsets_).first(block.size()), one_run, depth_};
        if (streams_) {
          pack_and_multiply(args.inputs[conv_.filter_input], rows, panel, products);
        } else {
          gemm_.multiply_planes({planes_, input_plane_, product_plane_}, rows,
                                args.input<float>(conv_.filter_input), i, panels, products);
        }
        transform_outputs(products, block, panel, args);
      }
      complete(block, gemm_.columns(panels), args);
    });
  }

  void pack_and_multiply(const void* filter, simd::RowSet rows, const Panel& panel,
                         float* products) const {
    float* packed = products + planes_ * product_plane_;
    pack(filter, panel, packed, filter_plane_);
    const float* const inputs = rows.data;
    for (int64_t plane = 0; plane < planes_; ++plane) {
      rows.data = inputs + plane * input_plane_;
      const std::span next(packed + (plane + 1) % planes_ * filter_plane_, depth_ * panel.width);
      gemm_.multiply(rows, panel.padded(), packed + plane * filter_plane_,
                     {products + plane * product_plane_, panel.width}, next);
    }
  }

  int64_t share_floats() const { return planes_ * (input_plane_ + product_plane_ + filter_plane_); }

  int64_t block_tiles() const {
    if (streams_) return shares_.most_rows();
    const auto cache = static_cast<int64_t>(cache_sizes().l2 / sizeof(float));
    const int64_t filter = planes_ * depth_ * gemm_.packed_width();
    const int64_t tile = planes_ * (input_row_ + gemm_.widest_panel());
    // A filter that stays in the cache leaves the rest to the tiles. Any other is fetched again for
    // each block, which takes a good many tiles to pay for.
    const int64_t tiles = filter < cache * 0.6
                              ? std::clamp<int64_t>((cache * 0.8 - filter) / tile / 6 * 6, 6, 24)
                              : std::max<int64_t>(cache * 0.7 / tile, 54);
    return std::min(tiles, shares_.most_rows());
  }

  void pack(const void* filter, const Panel& panel, float* planes, int64_t plane_stride) const {
    constexpr int64_t capacity = 256;
    alignas(memory_alignment) float taps[25 * capacity];
    const PanelSource all = conv_.filter_columns(filter, panel.first_column, panel.columns);
    IndexRange{0, depth_}.for_each_block(capacity / panel.width, [&](IndexRange inputs) {
      PanelSource some = all;
      some.data += inputs.begin * all.inner.stride;
      some.inner.count = inputs.size();
      pack_panel(some, panel.width, taps);
      tiles_.transforms().transform_filter(taps, inputs.size() * panel.width,
                                           planes + inputs.begin * panel.width, plane_stride);
    });
  }

  // From a channel of a tile's first pixel on, with the tile's pixels as the rows.
  simd::Destination corner(const simd::Destination& output, int64_t pixel, int64_t channel) const {
    simd::Destination result = output.at(pixel, channel);
    result.stride *= conv_.g.width().dilation;
    return result;
  }

  void transform_outputs(const float* planes, IndexRange block, const Panel& panel,
                         const KernelArgs& args) const {
    const simd::Destination output = epilogue_.destination(args, conv_.g.output_channels());
    tiles_.for_each_output(block, [&](int64_t index, const WinogradTiles::Extent& tile) {
      tiles_.transforms().transform_output(planes + index * panel.width, product_plane_,
                                           panel.columns,
                                           corner(output, tile.pixel, panel.first_column),
                                           conv_.g.width().output, tile.rows, tile.columns);
    });
  }

  void complete(IndexRange block, IndexRange channels, const KernelArgs& args) const {
    if (epilogue_.is_complete()) return;
    const simd::Destination output = epilogue_.destination(args, conv_.g.output_channels());
    tiles_.for_each_output(block, [&](int64_t /*index*/, const WinogradTiles::Extent& tile) {
      const simd::Destination pixels = corner(output, tile.pixel, channels.begin);
      for (int64_t i = 0; i < tile.rows; ++i) {
        epilogue_.complete(pixels.at(i * conv_.g.width().output, 0), tile.columns, channels.size());
      }
    });
  }

  PlanarConvolution conv_;
  int64_t m_;
  // The filter comes as it is, and each panel is transformed just before its products.
  bool streams_;
  WinogradTiles tiles_;
  int64_t planes_;
  int64_t depth_;
  FusedEpilogue epilogue_;
  Gemm gemm_;
  GemmShares shares_;
  // In floats: a tile's row in a plane of inputs, and the planes of a block.
  int64_t input_row_;
  int64_t block_;
  int64_t input_plane_;
  int64_t product_plane_;
  int64_t filter_plane_;
  std::vector<int64_t> row_offsets_;
};

template <int M, int Taps>
double winograd_time(const PlanarConvolution& conv) {
  const ConvGeometry& g = conv.g;
  if (!WinogradTiles::cover(g, Taps)) return PlanarAlgorithm::never;
  constexpr int planes = (M + Taps - 1) * (M + Taps - 1);
  constexpr double transform = 12;  // For each vector of each plane.
  // Eight points round several times worse than six, which deep networks magnify past 1e-4. No gain
  // makes up for that, so they run only where the user or fast-run chooses them.
  const double margin = planes > 36 ? 1000 : 1;
  const int64_t tiles = WinogradTiles::count(g, M);
  const double channels =
      PlanarConvolution::vectors(g.input_channels()) +
      static_cast<double>(g.groups) * PlanarConvolution::vectors(g.group_outputs);
  return margin * (conv.product_time(planes, tiles, g.group_inputs) +
                   transform * planes * static_cast<double>(tiles) * channels);
}

}  // namespace

const PlanarAlgorithm winograd2_convolution = planar_algorithm<Winograd, 2>(winograd_time<2, 3>);
const PlanarAlgorithm winograd4_convolution = planar_algorithm<Winograd, 4>(winograd_time<4, 3>);
const PlanarAlgorithm winograd6_convolution = planar_algorithm<Winograd, 6>(winograd_time<6, 3>);
const PlanarAlgorithm winograd5x5_convolution = planar_algorithm<Winograd, 4>(winograd_time<4, 5>);

Priority streamed_winograd_priority(const PlanarConvolution& conv) {
  const ConvGeometry& g = conv.g;
  const int64_t tiles = WinogradTiles::count(g, 4);
  // All the tiles are transformed at once, which must take less room than the filter would.
  if (conv.filter_lasts || !WinogradTiles::cover(g, 3) || 2 * tiles > g.group_outputs) {
    return Priority::NotApplicable;
  }
  const size_t bytes = 36 * g.group_inputs * g.output_channels() * sizeof(float);
  // Each panel reads all the tiles again, which only a few of them make cheaper than the filter.
  const bool pays = bytes > 4 * cache_sizes().l2 && 8 * tiles <= g.group_outputs;
  return pays ? Priority::Highest : Priority::Low;
}

Kernel bind_streamed_winograd(const PlanarConvolution& conv) {
  return Winograd(conv, 4, true).kernel();
}

}  // namespace graft::dnn
