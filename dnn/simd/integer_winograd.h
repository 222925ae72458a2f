// The transforms of Winograd's F(4x4, 3x3) in integers. dnn/integer_winograd.h explains them.
#pragma once

#include <cstdint>

namespace graft::dnn::simd {

struct IntegerWinogradFunctions {
  /// The int16 in a vector, and the int32 in two.
  int64_t lanes;
  /// From the 36 pixels of a tile, read as int8 once the bits of `sign` are flipped, to 36 planes.
  /// It writes whole vectors.
  void (*input)(const uint8_t* const* pixels, int64_t channels, uint8_t sign, int16_t* planes,
                int64_t plane_stride);
  /// From 36 planes to the sums of 16 pixels, which are added to those at `start`. `columns` fill
  /// whole vectors, and are the stride of the sums.
  void (*output)(const int32_t* planes, int64_t plane_stride, int64_t columns, const int32_t* start,
                 int64_t start_stride, int32_t* sums);
};

IntegerWinogradFunctions integer_winograd_functions();

}  // namespace graft::dnn::simd
