#include "graft/dnn/integer_winograd.h"

#include <cmath>
#include <cstring>
#include <memory>

#include "graft/dnn/processor.h"
#include "graft/dnn/simd/integer_gemm.h"
#include "graft/dnn/simd/integer_winograd.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

using simd::integer_tile_rows;

constexpr int64_t integer_planes = 36;
// x is centred, so a sum is at most 128 times that of its weights' magnitudes.
constexpr int64_t magnitude_limit = (int64_t{1} << 25) / 128;
constexpr int64_t safe_channels = 224;
static_assert(safe_channels * 9 * 128 < magnitude_limit);

int64_t tiles_of(const ConvGeometry& g) {
  return g.batch * divide_up(g.height().output, 4) * divide_up(g.width().output, 4);
}

// 24 times the usual transform. The last value lacks a factor of 4, which the output's supplies.
std::array<int32_t, 6> filter_line(int32_t a, int32_t b, int32_t c) {
  return {6 * a, -4 * (a + b + c), -4 * (a - b + c), a + 2 * b + 4 * c, a - 2 * b + 4 * c, 6 * c};
}

// A thread transforms a block of tiles, and takes it through pairs of panels, down to the output.
class IntegerWinograd {
 public:
  explicit IntegerWinograd(const IntegerProduct& product)
      : product_(product),
        g_(product.geometry()),
        gemm_(simd::integer_gemm_functions()),
        transforms_(simd::integer_winograd_functions()),
        width_(gemm_.width),
        pairs_(divide_up(g_.group_inputs, 2)),
        panels_(divide_up(g_.group_outputs, width_)),
        depth_(round_up(g_.group_inputs, transforms_.lanes)),
        // Transforming a tile costs about 16 columns, and fetching weights about 6 tiles.
        shares_(product.threads(), tiles_of(g_), divide_up(panels_, 2),
                8.0 / static_cast<double>(width_), 6) {
    const auto room = static_cast<int64_t>(cache_sizes().l2) / 2;
    const bool weights_stay = panels_ * panel_size() * 2 <= room * 5 / 4;
    const int64_t rounds = room / (integer_planes * 2 * depth_ * integer_tile_rows);
    block_ = std::min((weights_stay ? 2 : std::clamp<int64_t>(rounds, 3, 5)) * integer_tile_rows,
                      tiles_of(g_));
    input_plane_ = 2 * odd_lines(block_ * depth_ / 2);
    output_plane_ = odd_lines(block_ * 2 * width_);
    share_bytes_ = scratch_in(nullptr).bytes;
  }

  static Kernel kernel(const std::shared_ptr<const IntegerWinograd>& self) {
    const auto run = [self](const KernelArgs& args) {
      parallel(self->shares_.count(), [&](int share) { self->run_share(args, share); });
    };
    return self->product_.kernel(
        run, self->shares_.count() * self->share_bytes_,
        {.input = 1,
         .format = cat("integer Winograd in ", self->width_, ", ", self->product_.weights_format()),
         .bytes = self->header_bytes() + self->panels_ * self->panel_size() * sizeof(int16_t),
         .pack = [self](const void* weights, void* packed) {
           self->pack(weights, static_cast<int32_t*>(packed));
         }});
  }

 private:
  struct Scratch {
    uint8_t* padding;
    int16_t* inputs;
    int32_t* products;
    int32_t* sums;
    int32_t* start;
    int32_t* weight_zeros;
    // For each pixel of a block, minus the sum of its window's distances from the zero point.
    int32_t* window_sums;
    size_t bytes;
  };

  struct Tile {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  // The packed copy holds the columns' sums, the pairs of channels in a slice, and then the panels,
  // each as [plane][pair][column][2].
  int64_t panel_size() const { return integer_planes * pairs_ * 2 * width_; }
  size_t header_bytes() const { return align_up((panels_ * width_ + 1) * sizeof(int32_t)); }

  Scratch scratch_in(std::byte* memory) const {
    WorkspaceParts parts(memory);
    return {parts.take<uint8_t>(depth_),
            parts.take<int16_t>(integer_planes * input_plane_),
            parts.take<int32_t>(integer_planes * output_plane_),
            parts.take<int32_t>(block_ * 16 * 2 * width_),
            parts.take<int32_t>(panels_ * width_),
            parts.take<int32_t>(panels_ * width_),
            parts.take<int32_t>(block_ * 16),
            parts.bytes()};
  }

  void pack(const void* weights, int32_t* header) const {
    auto* packed = reinterpret_cast<int16_t*>(reinterpret_cast<char*>(header) + header_bytes());
    std::memset(header, 0, header_bytes() + panels_ * panel_size() * sizeof(int16_t));
    const FilterStrides strides = g_.filter_strides();
    int64_t largest = 0;
    for (int64_t panel = 0; panel < panels_; ++panel) {
      std::array<int64_t, 32> magnitudes{};
      for (int64_t c = 0; c < g_.group_inputs; ++c) {
        for (int64_t i = 0; i < std::min(width_, g_.group_outputs - panel * width_); ++i) {
          const int64_t column = panel * width_ + i;
          std::array<int32_t, 9> filter{};
          for (int64_t tap = 0; tap < 9; ++tap) {
            filter[tap] = product_.weight(
                weights, column * strides.output + c * strides.input + tap * strides.tap);
            header[column] = static_cast<int32_t>(int64_t{header[column]} + filter[tap]);
            magnitudes[i] += std::abs(filter[tap]);
          }
          pack_filter(filter, packed + panel * panel_size() + (c / 2 * width_ + i) * 2 + c % 2);
        }
      }
      largest = std::max(largest, std::ranges::max(magnitudes));
    }
    header[panels_ * width_] =
        static_cast<int32_t>(largest < magnitude_limit ? pairs_ : safe_channels / 2);
  }

  void pack_filter(const std::array<int32_t, 9>& filter, int16_t* to) const {
    const auto left = filter_line(filter[0], filter[3], filter[6]);
    const auto middle = filter_line(filter[1], filter[4], filter[7]);
    const auto right = filter_line(filter[2], filter[5], filter[8]);
    for (size_t y = 0; y < 6; ++y) {
      for (const int32_t value : filter_line(left[y], middle[y], right[y])) {
        *to = static_cast<int16_t>(value);
        to += pairs_ * 2 * width_;
      }
    }
  }

  Tile tile_at(int64_t index) const {
    const int64_t across = divide_up(g_.width().output, 4);
    const int64_t down = divide_up(g_.height().output, 4);
    return {index / across / down, index / across % down * 4, index % across * 4};
  }

  IndexRange columns_of(IndexRange panels) const {
    return {panels.begin * width_, std::min(panels.end * width_, g_.group_outputs)};
  }

  void run_share(const KernelArgs& args, int share) const {
    const Scratch scratch = scratch_in(args.workspace + share * share_bytes_);
    const IndexRange units = shares_.columns_of(share);
    const IndexRange panels{2 * units.begin, std::min(2 * units.end, panels_)};
    const IndexRange columns = columns_of(panels);
    const bool has_weight_zeros = product_.has_weight_zeros(args);
    std::memset(scratch.padding, *args.input<uint8_t>(2), depth_);
    product_.start_sums(args, columns, product_.x_zero(args) - 128,
                        args.input<int32_t>(1) + columns.begin, scratch.start + columns.begin);
    for (int64_t i = columns.begin; has_weight_zeros && i < columns.end; ++i) {
      scratch.weight_zeros[i] = product_.weight_zero(args, i);
    }
    const IndexRange tiles = shares_.rows_of(share);
    for (int64_t first = tiles.begin; first < tiles.end;) {
      // A last few tiles are not worth their own pass over the weights.
      const int64_t left = tiles.end - first;
      const IndexRange block{
          first,
          first +
              (left <= block_ ? left : std::min(block_, round_up(left / 2, integer_tile_rows)))};
      for (int64_t i = 0; i < block.size(); ++i) {
        transform(args, scratch, tile_at(first + i), i, has_weight_zeros);
      }
      for (int64_t panel = panels.begin; panel < panels.end; panel += 2) {
        run_panels(args, scratch, block, {panel, std::min(panel + 2, panels.end)},
                   has_weight_zeros);
      }
      first = block.end;
    }
  }

  void transform(const KernelArgs& args, const Scratch& scratch, const Tile& tile, int64_t index,
                 bool has_weight_zeros) const {
    const int64_t channels = g_.group_inputs;
    const uint8_t* image = args.input<uint8_t>(0) + tile.image * g_.input_pixels() * channels;
    const uint8_t* pixels[integer_planes];
    for (int64_t i = 0; i < 6; ++i) {
      const int64_t y = tile.y + i - g_.height().pad_begin;
      for (int64_t j = 0; j < 6; ++j) {
        const int64_t x = tile.x + j - g_.width().pad_begin;
        pixels[i * 6 + j] = g_.height().contains(y) && g_.width().contains(x)
                                ? image + (y * g_.width().input + x) * channels
                                : scratch.padding;
      }
    }
    const uint8_t sign = product_.x_sign();
    transforms_.input(pixels, channels, sign ^ 128, scratch.inputs + index * depth_, input_plane_);
    if (!has_weight_zeros) return;
    uint32_t totals[integer_planes] = {};
    const int32_t zero = product_.x_zero(args);
    for (int64_t i = 0; i < integer_planes; ++i) {
      for (int64_t c = 0; c < channels; ++c) totals[i] += zero - (pixels[i][c] ^ sign);
    }
    for (int64_t i = 0; i < 16; ++i) {
      uint32_t sum = 0;
      for (int64_t tap = 0; tap < 9; ++tap) sum += totals[(i / 4 + tap / 3) * 6 + i % 4 + tap % 3];
      scratch.window_sums[index * 16 + i] = static_cast<int32_t>(sum);
    }
  }

  void multiply(const KernelArgs& args, const Scratch& scratch, int64_t tiles, IndexRange panels,
                IndexRange pairs) const {
    const auto* packed = reinterpret_cast<const int16_t*>(args.input<char>(1) + header_bytes());
    const int64_t rounds = divide_up(tiles, integer_tile_rows);
    const int64_t plane_size = pairs_ * 2 * width_;
    const int64_t step = divide_up(4 * width_, rounds);
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      for (int64_t plane = 0; plane < integer_planes; ++plane) {
        const int16_t* weights = packed + panel * panel_size() + plane * plane_size;
        // Between them, the rounds fetch the next plane's weights.
        const auto* next = reinterpret_cast<const char*>(weights + plane_size);
        for (int64_t first = 0, round = 0; round < rounds; ++round) {
          const int64_t rows = simd::next_tile_rows(tiles - first);
          gemm_.pairs[rows - 1](
              {scratch.inputs + plane * input_plane_ + first * depth_ + 2 * pairs.begin,
               depth_,
               weights + pairs.begin * 2 * width_,
               pairs.size(),
               nullptr,
               scratch.products + plane * output_plane_ +
                   (2 * first + panel - panels.begin) * width_,
               2 * width_,
               {next + round * step * pairs_, step}});
          first += rows;
        }
      }
    }
  }

  void run_panels(const KernelArgs& args, const Scratch& scratch, IndexRange block,
                  IndexRange panels, bool has_weight_zeros) const {
    const int64_t slice = args.input<int32_t>(1)[panels_ * width_];
    const int64_t stride = panels.size() * width_;
    const IndexRange columns = columns_of(panels);
    for (int64_t pair = 0; pair < pairs_; pair += slice) {
      multiply(args, scratch, block.size(), panels, {pair, std::min(pair + slice, pairs_)});
      for (int64_t i = 0; i < block.size(); ++i) {
        int32_t* sums = scratch.sums + (slice < pairs_ ? i * 16 * stride : 0);
        transforms_.output(scratch.products + i * 2 * width_, output_plane_, stride,
                           pair == 0 ? scratch.start + columns.begin : sums, pair == 0 ? 0 : stride,
                           sums);
        if (pair + slice < pairs_) continue;
        if (has_weight_zeros) {
          gemm_.add_outer(scratch.window_sums + i * 16, 16, scratch.weight_zeros + columns.begin,
                          stride, sums, stride);
        }
        finish(args, tile_at(block.begin + i), columns, sums, stride);
      }
    }
  }

  void finish(const KernelArgs& args, const Tile& tile, IndexRange columns, const int32_t* sums,
              int64_t stride) const {
    const int64_t height = g_.height().output;
    const int64_t width = g_.width().output;
    for (int64_t y = tile.y; y < std::min(tile.y + 4, height); ++y, sums += 4 * stride) {
      const int64_t row = (tile.image * height + y) * width;
      product_.finish(args, {row + tile.x, row + std::min(tile.x + 4, width)}, columns, sums,
                      stride);
    }
  }

  IntegerProduct product_;
  ConvGeometry g_;
  simd::IntegerGemmFunctions gemm_;
  simd::IntegerWinogradFunctions transforms_;
  int64_t width_;
  int64_t pairs_;
  int64_t panels_;
  // The input channels, in whole vectors.
  int64_t depth_;
  IntegerShares shares_;
  int64_t block_;
  // In elements.
  int64_t input_plane_;
  int64_t output_plane_;
  size_t share_bytes_;
};

}  // namespace

Priority integer_winograd_priority(const ConvGeometry& g) {
  const auto suits = [](const ConvAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (g.rank != 2 || g.groups != 1 || !suits(g.height()) || !suits(g.width())) {
    return Priority::NotApplicable;
  }
  // Both in instructions on 32 bytes, with half of one for each byte of the weights.
  const auto inputs = static_cast<double>(g.group_inputs);
  const auto outputs = static_cast<double>(g.group_outputs);
  const auto pixels = static_cast<double>(g.batch * g.output_pixels());
  const auto tiles = static_cast<double>(tiles_of(g));
  const double direct = inputs * outputs * 9 * (pixels * 2.5 / 32 + 0.5) + pixels * inputs;
  const double winograd = inputs * outputs * integer_planes * (tiles / 8 + 1) +
                          tiles * (std::max(inputs, 16.0) * 25 + outputs * 50);
  const bool wins = winograd < direct && !simd::integer_gemm_functions().has_dot;
  return wins ? Priority::High : Priority::Low;
}

Kernel bind_integer_winograd(const IntegerProduct& product) {
  return IntegerWinograd::kernel(std::make_shared<IntegerWinograd>(product));
}

}  // namespace graft::dnn
