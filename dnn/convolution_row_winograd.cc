#include "graft/dnn/convolution_row_winograd.h"

#include "graft/dnn/convolution_windows.h"
#include "graft/dnn/fused_epilogue.h"
#include "graft/dnn/piece_scratch.h"
#include "graft/dnn/processor.h"
#include "graft/dnn/simd/row_winograd.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

using Transforms = simd::RowWinogradKernel;
constexpr int64_t planes = Transforms::planes;
using Upcoming = std::array<std::span<const float>, 3>;

// A band is the output rows that one transform gives; they lie a dilation apart. The filter's rows
// are cut into chunks, whose taps lie a stride apart, so that each chunk slides over its inputs one
// by one. The chunks add up in the products, like further input channels.
struct Bands {
  explicit Bands(const ConvAxis& height) {
    const auto phase_chunks = [&](int64_t phase, int64_t r) {
      return divide_up(divide_up(height.kernel - phase, height.stride), r);
    };
    const int64_t phases = std::min(height.stride, height.kernel);
    for (int64_t r = Transforms::fewest_taps; r <= Transforms::most_taps; ++r) {
      int64_t count = 0;
      for (int64_t phase = 0; phase < phases; ++phase) count += phase_chunks(phase, r);
      if (chunks == 0 || count * rows < chunks * (planes + 1 - r)) {
        chunks = count;
        taps = r;
        rows = planes + 1 - r;
      }
    }
    const int64_t span = rows * height.dilation;
    per_image =
        height.output / span * height.dilation + std::min(height.dilation, height.output % span);
  }

  int64_t chunks = 0;
  int64_t taps = 0;
  int64_t rows = 0;
  int64_t per_image;
};

// A position is a column of a band. A block of positions goes through the input transform, and then
// panel by panel through a product for each plane and the output transform.
class RowWinograd {
 public:
  explicit RowWinograd(const PlanarConvolution& conv)
      : conv_(conv),
        height_(conv.g.height()),
        width_(conv.g.width()),
        channels_(conv.g.group_inputs),
        bands_(height_),
        epilogue_(conv.epilogue),
        transforms_(simd::row_winograd_kernel(bands_.taps)),
        gemm_(conv.g.group_outputs),
        depth_(bands_.chunks * width_.kernel * channels_),
        shares_(conv.threads, conv.g.batch * bands_.per_image * width_.output, gemm_,
                planes * depth_, position_floats()),
        filter_stays_(gemm_.packed_width() * planes * depth_ * sizeof(float) <=
                      cache_sizes().l2 / 2),
        // Half of the cache is then for the next block's images.
        block_(std::min(
            shares_.most_rows(),
            block_rows(position_floats() * (filter_stays_ && width_.output == 1 ? 2 : 1)))),
        chunk_floats_(odd_lines(block_columns() * channels_ + line_floats)),
        input_plane_(odd_lines(bands_.chunks * chunk_floats_)),
        product_plane_(odd_lines(block_ * gemm_.widest_panel())),
        run_length_(width_.dilation == 1 ? width_.kernel * channels_ : channels_),
        zeros_(std::min(block_columns(), width_.input) * channels_) {
    for (int64_t phase = 0; phase < std::min(height_.stride, height_.kernel); ++phase) {
      for (int64_t tap = phase; tap < height_.kernel; tap += bands_.taps * height_.stride) {
        for (int64_t i = 0; i < width_.kernel * channels_; i += run_length_) {
          runs_.push_back(std::ssize(first_taps_) * chunk_floats_ + i * width_.dilation);
        }
        first_taps_.push_back(tap);
      }
    }
  }

  Kernel kernel() const {
    const auto pack_one = [self = *this](const void* filter, float* packed, int64_t panel) {
      self.pack(filter, self.gemm_.panels()[panel], packed);
    };
    return {.run = *this,
            .workspace_bytes = shares_.count() * share_bytes(),
            .packings = {conv_.filter_packing(
                cat("Winograd rows of ", bands_.taps, " by ", height_.stride, " in ", gemm_),
                gemm_.packed_width() * planes * depth_, std::ssize(gemm_.panels()), pack_one)},
            .overwritable_inputs = epilogue_.overwritable_inputs(),
            .flops = conv_.g.flops(),
            .output_row = epilogue_.output_row(conv_.g.group_outputs),
            .held_bytes = zeros_.size() * sizeof(float)};
  }

  BandKernel bands() const {
    const int64_t step = bands_.rows * height_.dilation;
    const auto run = [self = *this, step](const KernelArgs& args, const Band& band) {
      const auto position = [&](int64_t row) {
        return std::min(divide_up(row, step) * self.height_.dilation, self.bands_.per_image) *
               self.width_.output;
      };
      self.convolve(args, {position(band.rows.begin), position(band.rows.end)},
                    {0, std::ssize(self.gemm_.panels())}, args.workspace);
    };
    // A chunk that is filled up with zeros reads beyond the filter.
    ConvAxis height = height_;
    height.kernel = std::ranges::max(first_taps_) + (bands_.taps - 1) * height_.stride + 1;
    return {.whole = kernel(),
            .run = run,
            .height = height,
            .step = step,
            .fewest_rows = divide_up(block_ * bands_.rows, 2 * width_.output)};
  }

  void operator()(const KernelArgs& args) const {
    shares_.run([&](IndexRange positions, IndexRange panels, int piece) {
      const PieceScratch scratch(args.workspace, piece, share_bytes());
      convolve(args, positions, panels, scratch.data());
    });
  }

 private:
  void convolve(const KernelArgs& args, IndexRange positions, IndexRange panels,
                std::byte* scratch) const {
    Block block{.inputs = reinterpret_cast<float*>(scratch)};
    block.products = block.inputs + planes * input_plane_;
    block.offsets = reinterpret_cast<int64_t*>(block.products + planes * product_plane_);
    block.outputs = reinterpret_cast<Transforms::Outputs*>(block.offsets + block_);
    positions.for_each_block(block_, [&](IndexRange some) {
      block.size = some.size();
      transform_inputs(args.input<float>(conv_.x_input), some, block);
      multiply(args, block, panels, upcoming(args, some));
    });
  }

  // A thread's scratch memory, with an offset into the inputs' planes for each position.
  struct Block {
    float* inputs;
    float* products;
    int64_t* offsets;
    Transforms::Outputs* outputs;
    size_t size;
  };

  int64_t position_floats() const {
    return planes * (bands_.chunks * width_.stride * channels_ + gemm_.widest_panel());
  }

  // The most input columns that a block reads, in all its bands.
  int64_t block_columns() const {
    const int64_t bands = divide_up(block_ - 1, width_.output) + 1;
    return block_ * width_.stride + bands * std::max<int64_t>(0, width_.extent() - width_.stride);
  }

  size_t share_bytes() const {
    return align_up(planes * (input_plane_ + product_plane_) * sizeof(float) +
                    block_ * (sizeof(int64_t) + sizeof(Transforms::Outputs)));
  }

  void pack(const void* filter, const Panel& panel, float* packed) const {
    constexpr int64_t capacity = 1024;
    alignas(memory_alignment) float rows[Transforms::most_taps][capacity];
    const float* const taps[] = {rows[0], rows[1], rows[2], rows[3], rows[4]};
    const PanelSource all = conv_.filter_columns(filter, panel.first_column, panel.columns);
    packed += panel.position * planes * depth_;
    for (const int64_t first_tap : first_taps_) {
      for (int64_t column = 0; column < width_.kernel; ++column) {
        IndexRange{0, channels_}.for_each_block(capacity / panel.width, [&](IndexRange inputs) {
          const int64_t count = inputs.size() * panel.width;
          const float* data =
              all.data + column * all.middle.stride + inputs.begin * all.inner.stride;
          for (int64_t i = 0; i < bands_.taps; ++i) {
            if (const int64_t tap = first_tap + i * height_.stride; tap < height_.kernel) {
              pack_panel(
                  {data + tap * all.outer.stride, all.columns, {inputs.size(), all.inner.stride}},
                  panel.width, rows[i]);
            } else {
              std::fill_n(rows[i], count, 0.0F);
            }
          }
          transforms_.transform_filter(std::span(taps, bands_.taps), count, packed,
                                       depth_ * panel.width);
          packed += count;
        });
      }
    }
  }

  void transform_inputs(const float* x, IndexRange positions, const Block& block) const {
    const int64_t dilation = height_.dilation;
    int64_t image = positions.begin / width_.output / bands_.per_image;
    int64_t band = positions.begin / width_.output % bands_.per_image;
    int64_t column = positions.begin % width_.output;
    int64_t used = 0;
    for (int64_t i = 0; i < positions.size(); column = 0) {
      const int64_t top = band / dilation * bands_.rows * dilation + band % dilation;
      const int64_t rows = std::min(bands_.rows, divide_up(height_.output - top, dilation));
      const int64_t count = std::min(width_.output - column, positions.size() - i);
      for (int64_t j = 0; j < count; ++j, ++i) {
        block.offsets[i] = used + j * width_.stride * channels_;
        block.outputs[i] = {(image * height_.output + top) * width_.output + column + j, rows};
      }
      const IndexRange columns{width_.source(column, 0),
                               width_.source(column + count - 1, width_.kernel - 1) + 1};
      transform_band(x + image * conv_.g.input_pixels() * channels_, top, columns,
                     block.inputs + used);
      used += columns.size() * channels_;
      if (++band == bands_.per_image) band = 0, ++image;
    }
  }

  // Writes from left to right, since a transform overruns its last floats.
  void transform_band(const float* image, int64_t top, IndexRange columns, float* to) const {
    const int64_t begin = std::clamp<int64_t>(0, columns.begin, columns.end);
    const int64_t end = std::clamp(width_.input, begin, columns.end);
    const auto clear = [&](float* first, int64_t count) {
      if (count == 0) return;
      for (int64_t i = 0; i < planes; ++i)
        std::fill_n(first + i * input_plane_, count * channels_, 0.0F);
    };
    for (const int64_t tap : first_taps_) {
      const float* rows[planes];
      for (int64_t i = 0; i < planes; ++i) {
        const int64_t row = height_.source(top, tap + i * height_.stride);
        rows[i] = height_.contains(row) && begin < end
                      ? image + (row * width_.input + begin) * channels_
                      : zeros_.data();
      }
      clear(to, begin - columns.begin);
      transforms_.transform_input(rows, (end - begin) * channels_,
                                  to + (begin - columns.begin) * channels_, input_plane_);
      clear(to + (end - columns.begin) * channels_, columns.end - end);
      to += chunk_floats_;
    }
  }

  // About the input, the residual and the output of the block after `positions`. There are none
  // where the filter needs fetching itself, or where a block is a small part of long rows.
  Upcoming upcoming(const KernelArgs& args, IndexRange positions) const {
    const int64_t span = height_.dilation * width_.output;
    if (!filter_stays_ || span > block_) return {};
    const int64_t all = conv_.g.batch * bands_.per_image * width_.output;
    const int64_t begin = std::min(positions.end + span, all);
    const int64_t end = std::min(begin + positions.size(), all);
    const auto part = [&](const float* data, int64_t floats) {
      if (data == nullptr) return std::span<const float>();
      const double scale = static_cast<double>(floats) / static_cast<double>(all);
      const auto at = [&](int64_t i) {
        return data + static_cast<int64_t>(scale * static_cast<double>(i));
      };
      return std::span(at(begin), at(end));
    };
    const ConvGeometry& g = conv_.g;
    const simd::Destination output = epilogue_.destination(args, g.group_outputs);
    const int64_t outputs = g.batch * g.output_pixels() * g.group_outputs;
    const bool is_apart = output.data != output.addend && output.stride == g.group_outputs;
    return {part(args.input<float>(conv_.x_input), g.batch * g.input_pixels() * channels_),
            part(output.addend, outputs), part(is_apart ? output.data : nullptr, outputs)};
  }

  // The products of the `index`th of `count` panels, which fetch their share of `upcoming`.
  void multiply_and_fetch(simd::RowSet inputs, const Panel& panel, const float* filter,
                          float* products, const Upcoming& upcoming, int64_t index,
                          int64_t count) const {
    const int64_t kinds = std::ssize(upcoming);
    const int64_t turns = count * planes / kinds;
    for (int64_t plane = 0; plane < planes; ++plane, inputs.data += input_plane_) {
      const int64_t call = index * planes + plane;
      gemm_.multiply(inputs, panel.padded(), filter + plane * depth_ * panel.width,
                     {products + plane * product_plane_, panel.width},
                     call / kinds < turns ? part_of(upcoming[call % kinds], call / kinds, turns)
                                          : std::span<const float>());
    }
  }

  void multiply(const KernelArgs& args, const Block& block, IndexRange panels,
                const Upcoming& upcoming) const {
    const simd::Destination output = epilogue_.destination(args, conv_.g.group_outputs);
    const std::span positions(block.outputs, block.size);
    const int64_t pixel_step = height_.dilation * width_.output;
    const simd::RowSet inputs{block.inputs, {block.offsets, block.size}, runs_, run_length_};
    for (int64_t i = panels.begin; i < panels.end; ++i) {
      const Panel& panel = gemm_.panels()[i];
      const auto* filter = args.input<float>(conv_.filter_input);
      if (upcoming[0].empty()) {
        gemm_.multiply_planes({planes, input_plane_, product_plane_}, inputs, filter, i, panels,
                              block.products);
      } else {
        multiply_and_fetch(inputs, panel, gemm_.packed_panel(filter, i, planes * depth_).data(),
                           block.products, upcoming, i - panels.begin, panels.size());
      }
      transforms_.transform_output(block.products, product_plane_, panel.columns, positions,
                                   pixel_step, output.at(0, panel.first_column));
    }
    if (epilogue_.is_complete()) return;
    const IndexRange channels = gemm_.columns(panels);
    for (const Transforms::Outputs& position : positions) {
      simd::Destination column = output.at(position.pixel, channels.begin);
      column.stride *= pixel_step;
      epilogue_.complete(column, position.count, channels.size());
    }
  }

  PlanarConvolution conv_;
  ConvAxis height_;
  ConvAxis width_;
  int64_t channels_;
  Bands bands_;
  FusedEpilogue epilogue_;
  Transforms transforms_;
  Gemm gemm_;
  int64_t depth_;
  GemmShares shares_;
  bool filter_stays_;
  int64_t block_;
  // In floats. A plane of inputs has a part for each chunk, where the bands follow each other.
  int64_t chunk_floats_;
  int64_t input_plane_;
  int64_t product_plane_;
  int64_t run_length_;
  std::vector<float> zeros_;
  std::vector<int64_t> first_taps_;
  std::vector<int64_t> runs_;
};

double row_winograd_time(const PlanarConvolution& conv) {
  const ConvGeometry& g = conv.g;
  const ConvAxis& width = g.width();
  if (g.groups != 1 || g.height().kernel <= g.height().stride || width.stride > width.extent() ||
      !Windows::are_practical(g)) {
    return PlanarAlgorithm::never;
  }
  const Bands bands(g.height());
  const int64_t count = g.batch * bands.per_image;
  // For each vector of each plane, and for each call.
  constexpr double transform = 6;
  constexpr double call = 100;
  const double inputs =
      call + transform * planes * PlanarConvolution::vectors(width.input * g.group_inputs);
  const double outputs = transform * planes * PlanarConvolution::vectors(g.group_outputs);
  const double products =
      conv.product_time(planes, count * width.output, bands.chunks * width.kernel * g.group_inputs);
  const double transforms =
      static_cast<double>(bands.chunks) * inputs + static_cast<double>(width.output) * outputs;
  // It rounds several times worse than the direct method, so it must promise a clear gain.
  constexpr double margin = 1.1;
  return margin * (products + static_cast<double>(count) * transforms);
}

}  // namespace

const PlanarAlgorithm row_winograd_convolution = planar_algorithm<RowWinograd>(row_winograd_time);

}  // namespace graft::dnn
