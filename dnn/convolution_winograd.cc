#include "graft/dnn/convolution_winograd.h"

#include "graft/dnn/fused_epilogue.h"
#include "graft/dnn/gemm.h"
#include "graft/dnn/processor.h"
#include "graft/dnn/simd/winograd.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

constexpr int64_t line_floats = memory_alignment / sizeof(float);
constexpr int64_t most_planes = 36;

int64_t nr_tiles(const ConvGeometry& g, int m) {
  return g.batch * divide_up(g.height().output, m) * divide_up(g.width().output, m);
}

// An odd number of cache lines, so that what lies this far apart falls into different cache sets.
int64_t odd_lines(int64_t floats) { return (divide_up(floats, line_floats) | 1) * line_floats; }

// A block of tiles goes through the input transform, and then panel by panel through a product for
// each plane and the output transform, without leaving the cache.
class Winograd {
 public:
  Winograd(const PlanarConvolution& conv, int m)
      : conv_(conv),
        m_(m),
        planes_((m + 2) * (m + 2)),
        depth_(conv.g.group_inputs),
        epilogue_(conv.epilogue),
        kernel_(simd::winograd_kernel(m)),
        gemm_(conv.g.group_outputs),
        shares_(conv.threads, nr_tiles(conv.g, m), gemm_, planes_ * depth_, planes_ * depth_),
        input_row_(divide_up(depth_, line_floats) * line_floats),
        block_(block_tiles()),
        input_plane_(odd_lines(block_ * input_row_)),
        product_plane_(odd_lines(block_ * gemm_.widest_panel())),
        row_offsets_(strided_offsets(block_, input_row_)),
        zeros_(depth_) {}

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
        transform_inputs(args.input<float>(conv_.x_input), block, inputs);
        for (int64_t i = panels.begin; i < panels.end; ++i) {
          multiply(inputs, block.size(), args.input<float>(conv_.filter_input), i,
                   i + 1 < panels.end ? i + 1 : panels.begin, products);
          transform_outputs(products, block, gemm_.panels()[i], args);
        }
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
      some.data += inputs.begin * all.inner_stride;
      some.inner = inputs.size();
      pack_panel(some, panel.width, taps);
      kernel_.transform_filter(
          taps, inputs.size() * panel.width,
          packed + panel.position * planes_ * depth_ + inputs.begin * panel.width,
          depth_ * panel.width);
    });
  }

  // Calls `function(index in the block, image, top row, left column)`, in the output's coordinates.
  template <class Function>
  void for_each_tile(IndexRange tiles, const Function& function) const {
    const int64_t across = divide_up(conv_.g.width().output, m_);
    const int64_t down = divide_up(conv_.g.height().output, m_);
    int64_t image = tiles.begin / across / down;
    int64_t row = tiles.begin / across % down;
    int64_t column = tiles.begin % across;
    for (int64_t i = 0; i < tiles.size(); ++i) {
      function(i, image, row * m_, column * m_);
      if (++column == across) column = 0, ++row;
      if (row == down) row = 0, ++image;
    }
  }

  void transform_inputs(const float* x, IndexRange tiles, float* planes) const {
    const ConvAxis& height = conv_.g.height();
    const ConvAxis& width = conv_.g.width();
    for_each_tile(tiles, [&](int64_t index, int64_t image, int64_t top, int64_t left) {
      const float* pixels[most_planes];
      const float** pixel = pixels;
      for (int64_t i = 0; i < m_ + 2; ++i) {
        const int64_t row = top + i - height.pad_begin;
        const int64_t start = (image * height.input + row) * width.input;
        const int64_t end = height.contains(row) ? width.input : 0;
        for (int64_t j = 0; j < m_ + 2; ++j) {
          const int64_t column = left + j - width.pad_begin;
          *pixel++ = column >= 0 && column < end ? x + (start + column) * depth_ : zeros_.data();
        }
      }
      kernel_.transform_input(pixels, depth_, planes + index * input_row_, input_plane_);
    });
  }

  void multiply(const float* inputs, int64_t tiles, const float* filter, int64_t index,
                int64_t next_index, float* products) const {
    static constexpr int64_t one_run[] = {0};
    const Panel& panel = gemm_.panels()[index];
    const std::span packed = gemm_.packed_panel(filter, index, planes_ * depth_);
    const std::span next = gemm_.packed_panel(filter, next_index, planes_ * depth_);
    const int64_t size = depth_ * panel.width;
    for (int64_t plane = 0; plane < planes_; ++plane) {
      gemm_.multiply(
          {inputs + plane * input_plane_, std::span(row_offsets_).first(tiles), one_run, depth_},
          panel, packed.data() + plane * size, {products + plane * product_plane_, panel.width},
          plane + 1 < planes_ ? packed.subspan((plane + 1) * size, size) : next);
    }
  }

  void transform_outputs(const float* planes, IndexRange tiles, const Panel& panel,
                         const KernelArgs& args) const {
    const int64_t height = conv_.g.height().output;
    const int64_t width = conv_.g.width().output;
    const simd::Destination output = epilogue_.destination(args, conv_.g.group_outputs);
    for_each_tile(tiles, [&](int64_t index, int64_t image, int64_t top, int64_t left) {
      const simd::Destination tile =
          output.at((image * height + top) * width + left, panel.first_column);
      const int64_t rows = std::min<int64_t>(m_, height - top);
      const int64_t columns = std::min<int64_t>(m_, width - left);
      kernel_.transform_output(planes + index * panel.width, product_plane_, panel.columns, tile,
                               width, rows, columns);
      for (int64_t i = 0; i < rows; ++i) {
        epilogue_.complete(tile.at(i * width, 0), columns, panel.columns);
      }
    });
  }

  PlanarConvolution conv_;
  int m_;
  int64_t planes_;
  int64_t depth_;
  FusedEpilogue epilogue_;
  simd::WinogradKernel kernel_;
  Gemm gemm_;
  GemmShares shares_;
  // In floats: a tile's row in a plane of inputs, and the planes of a block.
  int64_t input_row_;
  int64_t block_;
  int64_t input_plane_;
  int64_t product_plane_;
  std::vector<int64_t> row_offsets_;
  std::vector<float> zeros_;
};

// The time for one thread, in vector multiply-adds. An m of 1 stands for the direct method.
double estimated_time(const ConvGeometry& g, int m) {
  const int64_t lanes = simd::gemm_kernel().lanes;
  const auto inputs = static_cast<double>(divide_up(g.group_inputs, lanes));
  const auto outputs = static_cast<double>(divide_up(g.group_outputs, lanes));
  const auto tiles = static_cast<double>(nr_tiles(g, m));
  const double planes = (m + 2) * (m + 2);
  const double filter = planes * static_cast<double>(g.group_inputs) * outputs;
  // The filter comes from memory while the products run, at about four bytes a cycle.
  const double products = filter * std::max(tiles, 2.0 * static_cast<double>(lanes));
  constexpr double transform = 16;
  return products + (m == 1 ? 0 : transform * tiles * planes * (inputs + outputs));
}

}  // namespace

Priority winograd_priority(const PlanarConvolution& conv, int m) {
  const auto suits = [](const ConvAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (conv.g.groups != 1 || !suits(conv.g.height()) || !suits(conv.g.width())) {
    return Priority::NotApplicable;
  }
  const double others = std::min(estimated_time(conv.g, 1), estimated_time(conv.g, 6 - m));
  return estimated_time(conv.g, m) <= others ? Priority::High : Priority::Low;
}

Kernel bind_winograd(const PlanarConvolution& conv, int m) { return Winograd(conv, m).kernel(); }

}  // namespace graft::dnn
