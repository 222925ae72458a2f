#include "graft/dnn/convolution_winograd.h"

#include "graft/dnn/convolution_tiles.h"
#include "graft/dnn/fused_epilogue.h"
#include "graft/dnn/processor.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

// A block of tiles goes through the input transform, and then panel by panel through a product for
// each plane and the output transform, without leaving the cache.
class Winograd {
 public:
  Winograd(const PlanarConvolution& conv, int m)
      : conv_(conv),
        tiles_(conv.g, m),
        planes_(tiles_.planes()),
        depth_(conv.g.group_inputs),
        epilogue_(conv.epilogue),
        gemm_(conv.g.group_outputs),
        shares_(conv.threads, WinogradTiles::count(conv.g, m), gemm_, planes_ * depth_,
                planes_ * depth_),
        input_row_(divide_up(depth_, line_floats) * line_floats),
        block_(block_tiles()),
        input_plane_(odd_lines(block_ * input_row_)),
        product_plane_(odd_lines(block_ * gemm_.widest_panel())),
        row_offsets_(strided_offsets(block_, input_row_)) {}

  Kernel kernel() const {
    return {.run = *this,
            .workspace_bytes = shares_.count() * share_floats() * sizeof(float),
            .packings = {conv_.filter_packing(
                cat(planes_, " Winograd planes in ", gemm_),
                gemm_.packed_width() * planes_ * depth_, std::ssize(gemm_.panels()),
                [self = *this](const void* filter, float* packed, int64_t panel) {
                  self.pack(filter, self.gemm_.panels()[panel], packed);
                })},
            .overwritable_inputs = epilogue_.overwritable_inputs(),
            .flops = conv_.g.flops()};
  }

  void operator()(const KernelArgs& args) const {
    shares_.run([&](IndexRange tiles, IndexRange panels, int piece) {
      float* inputs = reinterpret_cast<float*>(args.workspace) + piece * share_floats();
      float* products = inputs + planes_ * input_plane_;
      tiles.for_each_block(block_, [&](IndexRange block) {
        tiles_.transform_inputs(args.input<float>(conv_.x_input), block, inputs, input_row_,
                                input_plane_);
        const simd::RowSet rows{inputs, std::span(row_offsets_).first(block.size()), one_run,
                                depth_};
        for (int64_t i = panels.begin; i < panels.end; ++i) {
          gemm_.multiply_planes({planes_, input_plane_, product_plane_}, rows,
                                args.input<float>(conv_.filter_input), i, panels, products);
          transform_outputs(products, block, gemm_.panels()[i], args);
        }
        complete(block, gemm_.columns(panels), args);
      });
    });
  }

 private:
  int64_t share_floats() const { return planes_ * (input_plane_ + product_plane_); }

  int64_t block_tiles() const {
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

  void pack(const void* filter, const Panel& panel, float* packed) const {
    constexpr int64_t capacity = 512;
    alignas(memory_alignment) float taps[9 * capacity];
    const PanelSource all = conv_.filter_columns(filter, panel.first_column, panel.columns);
    IndexRange{0, depth_}.for_each_block(capacity / panel.width, [&](IndexRange inputs) {
      PanelSource some = all;
      some.data += inputs.begin * all.inner.stride;
      some.inner.count = inputs.size();
      pack_panel(some, panel.width, taps);
      tiles_.transforms().transform_filter(
          taps, inputs.size() * panel.width,
          packed + panel.position * planes_ * depth_ + inputs.begin * panel.width,
          depth_ * panel.width);
    });
  }

  void transform_outputs(const float* planes, IndexRange block, const Panel& panel,
                         const KernelArgs& args) const {
    const simd::Destination output = epilogue_.destination(args, conv_.g.group_outputs);
    tiles_.for_each_output(block, [&](int64_t index, const WinogradTiles::Extent& tile) {
      tiles_.transforms().transform_output(planes + index * panel.width, product_plane_,
                                           panel.columns, output.at(tile.pixel, panel.first_column),
                                           conv_.g.width().output, tile.rows, tile.columns);
    });
  }

  void complete(IndexRange block, IndexRange channels, const KernelArgs& args) const {
    if (epilogue_.is_complete()) return;
    const simd::Destination output = epilogue_.destination(args, conv_.g.group_outputs);
    tiles_.for_each_output(block, [&](int64_t /*index*/, const WinogradTiles::Extent& tile) {
      for (int64_t i = 0; i < tile.rows; ++i) {
        epilogue_.complete(output.at(tile.pixel + i * conv_.g.width().output, channels.begin),
                           tile.columns, channels.size());
      }
    });
  }

  PlanarConvolution conv_;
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
  std::vector<int64_t> row_offsets_;
};

template <int M>
double estimated_time(const PlanarConvolution& conv) {
  const ConvGeometry& g = conv.g;
  if (!WinogradTiles::suit(g)) return PlanarAlgorithm::never;
  constexpr int planes = (M + 2) * (M + 2);
  constexpr double transform = 12;  // For each vector of each plane.
  const int64_t tiles = WinogradTiles::count(g, M);
  const double channels =
      PlanarConvolution::vectors(g.group_inputs) + PlanarConvolution::vectors(g.group_outputs);
  return conv.product_time(planes, tiles, g.group_inputs) +
         transform * planes * static_cast<double>(tiles) * channels;
}

template <int M>
Kernel bind_winograd(const PlanarConvolution& conv) {
  return Winograd(conv, M).kernel();
}

}  // namespace

const PlanarAlgorithm winograd2_convolution{estimated_time<2>, bind_winograd<2>};
const PlanarAlgorithm winograd4_convolution{estimated_time<4>, bind_winograd<4>};

}  // namespace graft::dnn
