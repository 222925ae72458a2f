#include "graft/dnn/integer_gemm.h"

#include <memory>
#include <numeric>

#include "graft/dnn/integer_panels.h"
#include "graft/dnn/integer_windows.h"
#include "graft/dnn/processor.h"
#include "graft/dnn/simd/integer_gemm.h"

namespace graft::dnn {
namespace {

using simd::integer_sums_stride;
using simd::integer_tile_rows;

bool is_pointwise(const ConvGeometry& g) {
  return std::ranges::all_of(g.axes, [](const ConvAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
  });
}

// A thread takes its rows in blocks that stay in the cache. It takes each block through chunks of
// panels, and each chunk tile by tile, down to the output.
class IntegerGemm {
 public:
  IntegerGemm(const IntegerProduct& product, bool uses_dot)
      : product_(product),
        g_(product.geometry()),
        functions_(simd::integer_gemm_functions()),
        uses_dot_(uses_dot),
        width_(functions_.width),
        depth_(g_.taps() * g_.group_inputs),
        reads_in_place_(is_pointwise(g_) && product.x_sign() == 0 && depth_ % 4 == 0),
        stride_(reads_in_place_ ? g_.input_channels() : round_up(depth_, 32)),
        windows_(product, functions_),
        panels_(product, round_up(depth_, depth_ % 4 == 0 || depth_ < 64 ? 4 : 8), width_,
                uses_dot),
        units_(divide_up(panels_.per_group(), 2)),
        // Fetching a byte takes about as long as multiplying it 12 to 16 times.
        shares_(product.threads(), product.rows(), g_.groups * units_,
                8.0 / static_cast<double>(width_), 12) {
    const auto l1 = static_cast<int64_t>(cache_sizes().l1);
    const auto l2 = static_cast<int64_t>(cache_sizes().l2);
    chunk_ = std::clamp<int64_t>(l1 / 2 / depth_ / 64, 1, integer_sums_stride / 64) * 64 / width_;
    const bool weights_stay = depth_ * g_.group_outputs / shares_.column_parts <= l2 / 4;
    const int64_t tiles = (weights_stay ? l1 / 2 : l2 / 2) / depth_ / integer_tile_rows;
    block_ = std::min(std::clamp<int64_t>(tiles, 2, 40) * integer_tile_rows, product.rows());
    share_bytes_ = scratch_in(nullptr).bytes;
  }

  static Kernel kernel(const std::shared_ptr<const IntegerGemm>& self) {
    const auto run = [self](const KernelArgs& args) {
      parallel(self->shares_.count(), [&](int share) { self->run_share(args, share); });
    };
    Kernel kernel = self->product_.kernel(run, self->shares_.count() * self->share_bytes_,
                                          self->panels_.packing());
    kernel.held_bytes = self->windows_.held_bytes();
    return kernel;
  }

 private:
  struct Scratch {
    uint8_t* windows;
    // One tile's rows, for the panels that are shuffled and those that are wide.
    uint8_t* shuffled_rows;
    int16_t* wide_rows;
    int32_t* sums;
    // For each column of a group of channels.
    int32_t* start;
    int32_t* weight_zeros;
    // For each row of a block: minus its zero point, and minus the sum of its distances from that.
    int32_t* row_zeros;
    int32_t* row_sums;
    size_t bytes;
  };

  // Rows of one group of channels, ready to be multiplied.
  struct Block {
    IndexRange rows;
    int64_t group;
    const uint8_t* values;
    bool has_weight_zeros;
  };

  Scratch scratch_in(std::byte* memory) const {
    WorkspaceParts parts(memory);
    const int64_t columns = panels_.per_group() * width_;
    return {parts.take<uint8_t>(reads_in_place_ ? 0 : block_ * stride_ + 64),
            parts.take<uint8_t>(integer_tile_rows * panels_.depth()),
            parts.take<int16_t>(integer_tile_rows * panels_.depth()),
            parts.take<int32_t>(integer_tile_rows * integer_sums_stride),
            parts.take<int32_t>(columns),
            parts.take<int32_t>(columns),
            parts.take<int32_t>(block_),
            parts.take<int32_t>(block_),
            parts.bytes()};
  }

  IndexRange columns_of(int64_t group, IndexRange panels) const {
    const int64_t first = group * g_.group_outputs;
    return {first + panels.begin * width_, first + std::min(panels.end * width_, g_.group_outputs)};
  }

  void run_share(const KernelArgs& args, int share) const {
    const Scratch scratch = scratch_in(args.workspace + share * share_bytes_);
    const IndexRange units = shares_.columns_of(share);
    const bool has_weight_zeros = product_.has_weight_zeros(args);
    for (int64_t group = units.begin / units_; group * units_ < units.end; ++group) {
      const IndexRange panels{2 * std::max<int64_t>(units.begin - group * units_, 0),
                              std::min(2 * (units.end - group * units_), panels_.per_group())};
      const IndexRange columns = columns_of(group, panels);
      product_.start_sums(
          args, columns, product_.has_zero_for_each_row() ? 0 : product_.x_zero(args),
          panels_.column_sums(args.inputs[1], group * panels_.per_group() + panels.begin),
          scratch.start + panels.begin * width_);
      for (int64_t i = 0; has_weight_zeros && i < columns.size(); ++i) {
        scratch.weight_zeros[panels.begin * width_ + i] =
            product_.weight_zero(args, columns.begin + i);
      }
      const IndexRange rows = shares_.rows_of(share);
      for (int64_t row = rows.begin; row < rows.end; row += block_) {
        Block block{{row, std::min(row + block_, rows.end)}, group, nullptr, has_weight_zeros};
        prepare(args, scratch, block);
        for (int64_t panel = panels.begin; panel < panels.end; panel += chunk_) {
          multiply(args, scratch, block, {panel, std::min(panel + chunk_, panels.end)});
        }
      }
    }
  }

  void prepare(const KernelArgs& args, const Scratch& scratch, Block& block) const {
    const uint8_t* x = args.input<uint8_t>(0);
    if (reads_in_place_) {
      block.values = x + block.rows.begin * stride_ + block.group * depth_;
    } else {
      windows_.copy(x, block.rows, block.group, product_.x_zero(args), scratch.windows, stride_);
      block.values = scratch.windows;
    }
    if (!block.has_weight_zeros && !product_.has_zero_for_each_row()) return;
    for (int64_t i = 0; i < block.rows.size(); ++i) {
      const int32_t zero = product_.x_zero(args, block.rows.begin + i);
      scratch.row_zeros[i] = -zero;
      if (!block.has_weight_zeros) continue;
      const uint8_t* row = block.values + i * stride_;
      scratch.row_sums[i] = static_cast<int32_t>(
          depth_ * zero - std::reduce(row, row + depth_, 0U, std::plus<uint32_t>()));
    }
  }

  // Fills the scratch's sums. `panels` count within the group of channels.
  void multiply_tile(const int8_t* packed, const Scratch& scratch, const uint8_t* values,
                     int64_t rows, int64_t group, IndexRange panels, simd::Lookahead& ahead) const {
    bool has_wide_rows = false;
    int32_t* sums = scratch.sums;
    for (int64_t i = panels.begin; i < panels.end; ++i, sums += width_) {
      const auto& panel = IntegerPanels::panel(packed, group * panels_.per_group() + i);
      const int32_t* start = scratch.start + i * width_;
      const simd::Lookahead own{ahead.next, ahead.step << panel.log_steps};
      ahead.next = static_cast<const char*>(ahead.next) + panel.groups * own.step;
      const int64_t depth = panels_.depth();
      if (!panel.is_wide) {
        const bool is_shuffled = panel.order != 0;
        if (is_shuffled) {
          functions_.shuffle(values, rows, stride_,
                             reinterpret_cast<const uint8_t*>(packed + panel.order), depth,
                             scratch.shuffled_rows);
        }
        const auto& by_rows = uses_dot_ ? functions_.dot : functions_.narrow[panel.log_steps];
        by_rows[rows - 1]({is_shuffled ? scratch.shuffled_rows : values,
                           is_shuffled ? depth : stride_, packed + panel.weights,
                           reinterpret_cast<const int32_t*>(packed + panel.places), panel.groups,
                           start, sums, own});
        continue;
      }
      for (int64_t row = 0; row < rows && !has_wide_rows; ++row) {
        std::copy_n(values + row * stride_, depth, scratch.wide_rows + row * depth);
      }
      has_wide_rows = true;
      functions_.pairs[rows - 1]({scratch.wide_rows, depth,
                                  reinterpret_cast<const int16_t*>(packed + panel.weights),
                                  panel.groups, start, sums, integer_sums_stride, own});
    }
  }

  void multiply(const KernelArgs& args, const Scratch& scratch, const Block& block,
                IndexRange panels) const {
    const auto* packed = args.input<int8_t>(1);
    const int64_t before = block.group * panels_.per_group();
    const int64_t tiles = divide_up(block.rows.size(), integer_tile_rows);
    // Between them, the tiles fetch the next chunk.
    simd::Lookahead ahead{packed + IntegerPanels::panel(packed, before + panels.end).weights,
                          divide_up(4 * width_, tiles)};
    for (IndexRange rows{0, 0}; rows.end < block.rows.size();) {
      rows = {rows.end, rows.end + simd::next_tile_rows(block.rows.size() - rows.end)};
      multiply_tile(packed, scratch, block.values + rows.begin * stride_, rows.size(), block.group,
                    panels, ahead);
      const auto add_outer = [&](const int32_t* of_rows, const int32_t* of_columns) {
        functions_.add_outer(of_rows + rows.begin, rows.size(), of_columns, panels.size() * width_,
                             scratch.sums, integer_sums_stride);
      };
      if (product_.has_zero_for_each_row()) {
        add_outer(scratch.row_zeros, panels_.column_sums(packed, before + panels.begin));
      }
      if (block.has_weight_zeros) {
        add_outer(scratch.row_sums, scratch.weight_zeros + panels.begin * width_);
      }
      product_.finish(args, {block.rows.begin + rows.begin, block.rows.begin + rows.end},
                      columns_of(block.group, panels), scratch.sums, integer_sums_stride);
    }
  }

  IntegerProduct product_;
  ConvGeometry g_;
  simd::IntegerGemmFunctions functions_;
  bool uses_dot_;
  int64_t width_;
  int64_t depth_;
  bool reads_in_place_;
  int64_t stride_;
  IntegerWindows windows_;
  IntegerPanels panels_;
  // Threads divide pairs of panels, of which a group of channels has this many.
  int64_t units_;
  IntegerShares shares_;
  // In panels and in rows.
  int64_t chunk_;
  int64_t block_;
  size_t share_bytes_;
};

}  // namespace

bool has_integer_dot() { return simd::integer_gemm_functions().has_dot; }

Kernel bind_integer_gemm(const IntegerProduct& product, bool uses_dot) {
  return IntegerGemm::kernel(std::make_shared<IntegerGemm>(product, uses_dot));
}

}  // namespace graft::dnn
