#include "graft/dnn/integer_depthwise.h"

#include <bit>
#include <memory>
#include <numeric>

#include "graft/dnn/processor.h"
#include "graft/dnn/simd/integer_depthwise.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

// Channels are divided in units of this many, which is what the epilogue takes at once on AVX2.
constexpr int64_t unit = 32;

// Works down a strip of columns and channels, whose paired input rows stay in a ring in the L1
// cache.
class IntegerDepthwise {
 public:
  explicit IntegerDepthwise(const IntegerProduct& product)
      : product_(product),
        g_(product.geometry()),
        functions_(simd::integer_depthwise_functions()),
        row_pairs_(divide_up(g_.width().kernel, 2)),
        pairs_(g_.height().kernel * row_pairs_),
        step_(row_pairs_ == 1 ? g_.width().stride
                              : std::gcd(g_.width().stride, 2 * g_.width().dilation)),
        padded_channels_(round_up(g_.groups, unit)),
        shares_(product.threads(), g_.batch * g_.height().output, padded_channels_ / unit, 0.5, 1) {
    const auto room = static_cast<int64_t>(cache_sizes().l1 / 2 / sizeof(int32_t));
    const auto per_channel = [&](int64_t pixels) {
      return g_.height().extent() * places_for(pixels) + pixels + pairs_;
    };
    const int64_t units = std::max<int64_t>(room / per_channel(g_.width().output) / unit, 2);
    block_ = std::min(units * unit, padded_channels_);
    strip_ = g_.width().output;
    while (strip_ > 8 && per_channel(strip_) * block_ > room) strip_ -= divide_up(strip_, 8);
    share_bytes_ = scratch_in(nullptr).bytes;
  }

  static Kernel kernel(const std::shared_ptr<const IntegerDepthwise>& self) {
    const auto run = [self](const KernelArgs& args) {
      parallel(self->shares_.count(), [&](int share) { self->run_share(args, share); });
    };
    return self->product_.kernel(
        run, self->shares_.count() * self->share_bytes_,
        {.input = 1,
         .format =
             cat("paired taps in ", self->functions_.lanes, ", ", self->product_.weights_format()),
         .bytes = self->padded_channels_ * (self->pairs_ + 1) * sizeof(int32_t),
         .pack = [self](const void* weights, void* packed) {
           self->pack(weights, static_cast<int32_t*>(packed));
         }});
  }

 private:
  struct Scratch {
    int32_t* ring;
    int32_t* sums;
    int32_t* start;
    // The weights less their zero points, and their sums, where there are such.
    int32_t* weights;
    int32_t* weight_sums;
    const int32_t** taps;
    size_t bytes;
  };

  struct Strip {
    int64_t image;
    IndexRange rows;
    IndexRange columns;
    IndexRange channels;
    const int32_t* weights;
  };

  int64_t places_for(int64_t pixels) const {
    return ((pixels - 1) * g_.width().stride + (row_pairs_ - 1) * 2 * g_.width().dilation) / step_ +
           1;
  }

  Scratch scratch_in(std::byte* memory) const {
    WorkspaceParts parts(memory);
    return {parts.take<int32_t>(g_.height().extent() * places_for(strip_) * block_),
            parts.take<int32_t>(strip_ * block_),
            parts.take<int32_t>(block_),
            parts.take<int32_t>(block_ * pairs_),
            parts.take<int32_t>(block_),
            parts.take<const int32_t*>(pairs_),
            parts.bytes()};
  }

  // Adds `value` to the half of a packed pair that holds this tap.
  void add_to_weight(int32_t* weights, int64_t channel, int64_t tap, int32_t value) const {
    const int64_t column = tap % g_.width().kernel;
    const int64_t pair = tap / g_.width().kernel * row_pairs_ + column / 2;
    const int64_t lane = channel % functions_.lanes;
    int32_t& both = weights[(channel - lane) * pairs_ + pair * functions_.lanes + lane];
    auto halves = std::bit_cast<std::array<int16_t, 2>>(both);
    halves[column % 2] = static_cast<int16_t>(halves[column % 2] + value);
    both = std::bit_cast<int32_t>(halves);
  }

  // The weights, and then the sum of each channel's.
  void pack(const void* weights, int32_t* packed) const {
    const FilterStrides strides = g_.filter_strides();
    std::fill_n(packed, padded_channels_ * (pairs_ + 1), 0);
    for (int64_t c = 0; c < g_.groups; ++c) {
      for (int64_t tap = 0; tap < g_.taps(); ++tap) {
        const int32_t weight = product_.weight(weights, c * strides.output + tap * strides.tap);
        add_to_weight(packed, c, tap, weight);
        packed[padded_channels_ * pairs_ + c] += weight;
      }
    }
  }

  // Starts the sums of these channels, and gives their weights.
  const int32_t* prepare(const KernelArgs& args, const Scratch& scratch, IndexRange channels,
                         bool has_weight_zeros) const {
    const int32_t* weights = args.input<int32_t>(1) + channels.begin * pairs_;
    const int32_t* sums = args.input<int32_t>(1) + padded_channels_ * pairs_ + channels.begin;
    if (has_weight_zeros) {
      std::copy_n(weights, round_up(channels.size(), unit) * pairs_, scratch.weights);
      for (int64_t c = 0; c < channels.size(); ++c) {
        const int32_t zero = product_.weight_zero(args, channels.begin + c);
        for (int64_t tap = 0; tap < g_.taps(); ++tap) add_to_weight(scratch.weights, c, tap, -zero);
        scratch.weight_sums[c] = sums[c] - zero * static_cast<int32_t>(g_.taps());
      }
      weights = scratch.weights;
      sums = scratch.weight_sums;
    }
    product_.start_sums(args, channels, product_.x_zero(args), sums, scratch.start);
    return weights;
  }

  void run_share(const KernelArgs& args, int share) const {
    const Scratch scratch = scratch_in(args.workspace + share * share_bytes_);
    const bool has_weight_zeros = product_.has_weight_zeros(args);
    const IndexRange rows = shares_.rows_of(share);
    const int64_t height = g_.height().output;
    for (int64_t image = rows.begin / height; image * height < rows.end; ++image) {
      Strip strip{image,
                  {std::max<int64_t>(rows.begin - image * height, 0),
                   std::min(rows.end - image * height, height)}};
      shares_.columns_of(share).for_each_block(block_ / unit, [&](IndexRange units) {
        strip.channels = {units.begin * unit, std::min(units.end * unit, g_.groups)};
        strip.weights = prepare(args, scratch, strip.channels, has_weight_zeros);
        IndexRange{0, g_.width().output}.for_each_block(strip_, [&](IndexRange columns) {
          strip.columns = columns;
          run_strip(args, scratch, strip);
        });
      });
    }
  }

  void run_strip(const KernelArgs& args, const Scratch& scratch, const Strip& strip) const {
    const ConvAxis& height = g_.height();
    const ConvAxis& width = g_.width();
    const int64_t stride = round_up(strip.channels.size(), functions_.lanes);
    simd::PairedRow row{.columns = width.input,
                        .column_stride = g_.groups,
                        .channels = strip.channels.size(),
                        .sign = product_.x_sign(),
                        .zero = static_cast<uint8_t>(product_.x_zero(args)),
                        .first = width.source(strip.columns.begin, 0),
                        .step = step_,
                        .partner = width.dilation,
                        .places = places_for(strip.columns.size()),
                        .stride = stride};
    const simd::PairedSums sums{scratch.taps,         pairs_,        width.stride / step_ * stride,
                                strip.columns.size(), strip.weights, scratch.start,
                                row.channels,         stride};
    const auto slot = [&](int64_t y) {
      return scratch.ring + (y + height.pad_begin) % height.extent() * row.places * stride;
    };
    const uint8_t* image =
        args.input<uint8_t>(0) + strip.image * g_.x_strides().image + strip.channels.begin;
    const int64_t pair_stride = 2 * width.dilation / step_ * stride;
    int64_t next = INT64_MIN;
    for (int64_t y = strip.rows.begin; y < strip.rows.end; ++y) {
      const int64_t top = height.source(y, 0);
      for (next = std::max(next, top); next < top + height.extent(); ++next) {
        row.values = height.contains(next) ? image + next * width.input * g_.groups : nullptr;
        functions_.pair_up(row, slot(next));
      }
      for (int64_t tap = 0; tap < height.kernel; ++tap) {
        const int32_t* first = slot(height.source(y, tap));
        for (int64_t i = 0; i < row_pairs_; ++i) {
          scratch.taps[tap * row_pairs_ + i] = first + i * pair_stride;
        }
      }
      functions_.sum(sums, scratch.sums);
      const int64_t pixel = (strip.image * height.output + y) * width.output;
      product_.finish(args, {pixel + strip.columns.begin, pixel + strip.columns.end},
                      strip.channels, scratch.sums, stride);
    }
  }

  IntegerProduct product_;
  ConvGeometry g_;
  simd::IntegerDepthwiseFunctions functions_;
  int64_t row_pairs_;
  int64_t pairs_;
  // The columns from one place of a paired row to the next.
  int64_t step_;
  int64_t padded_channels_;
  IntegerShares shares_;
  // The most channels and columns of a strip.
  int64_t block_;
  int64_t strip_;
  size_t share_bytes_;
};

}  // namespace

Priority integer_depthwise_priority(const ConvGeometry& g) {
  // The ring holds what a dilation or a stride skips, too.
  const bool is_compact =
      std::max({g.height().extent(), g.width().extent(), g.width().stride}) <= 128;
  if (g.rank > 2 || g.group_inputs != 1 || g.group_outputs != 1 || !is_compact) {
    return Priority::NotApplicable;
  }
  return Priority::Highest;
}

Kernel bind_integer_depthwise(const IntegerProduct& product) {
  return IntegerDepthwise::kernel(std::make_shared<IntegerDepthwise>(product));
}

}  // namespace graft::dnn
