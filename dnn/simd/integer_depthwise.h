// Depthwise sums of 8-bit values. Two taps of a row share each 32-bit lane, so that one instruction
// multiplies and adds both.
#pragma once

#include <cstdint>

namespace graft::dnn::simd {

/// Some channels of one input row, to be laid out as [place][`stride`] pairs. Place i holds the
/// columns `first + i * step` and `partner` further, as int16.
struct PairedRow {
  /// Column 0, or null for a row of padding.
  const uint8_t* values;
  int64_t columns;
  int64_t column_stride;
  int64_t channels;
  /// The bits to flip, and what then stands in the padding.
  uint8_t sign;
  uint8_t zero;
  int64_t first;
  int64_t step;
  int64_t partner;
  int64_t places;
  int64_t stride;
};

/// One output row of such channels.
struct PairedSums {
  /// For each pair of taps, its place under the first pixel.
  const int32_t* const* taps;
  int64_t pairs;
  /// From one pixel's places to the next's.
  int64_t pixel_stride;
  int64_t pixels;
  /// [vector of channels][pair][lane], with two int16 in each.
  const int32_t* weights;
  const int32_t* start;
  int64_t channels;
  int64_t sums_stride;
};

struct IntegerDepthwiseFunctions {
  int64_t lanes;
  /// Both write whole vectors.
  void (*pair_up)(const PairedRow&, int32_t* pairs);
  void (*sum)(const PairedSums&, int32_t* sums);
};

IntegerDepthwiseFunctions integer_depthwise_functions();

}  // namespace graft::dnn::simd
