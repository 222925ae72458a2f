#pragma once

#include "graft/dnn/integer_product.h"
#include "graft/dnn/simd/integer_gemm.h"

namespace graft::dnn {

/// Copies the windows of an NHWC image into rows of uint8, in the order [tap][channel].
class IntegerWindows {
 public:
  IntegerWindows(const IntegerProduct& product, const simd::IntegerGemmFunctions& functions);

  /// `padding` is the zero point, as a uint8. It may spoil 64 bytes after the last row.
  void copy(const uint8_t* x, IndexRange rows, int64_t group, uint8_t padding, uint8_t* to,
            int64_t stride) const;

  size_t held_bytes() const { return places_.size() * (sizeof(int64_t) + sizeof(Position)); }

 private:
  using Position = std::array<int64_t, 3>;

  Position position_of(int64_t index, int64_t ConvAxis::* size) const;
  int64_t offset_of(const Position& at) const;
  void copy_at_border(const uint8_t* image, const uint8_t* end, const Position& at, uint8_t padding,
                      uint8_t* to) const;

  ConvGeometry g_;
  uint8_t sign_;
  decltype(simd::IntegerGemmFunctions::gather) gather_;
  // The taps that lie side by side in x, and are copied as one run.
  int64_t run_taps_;
  // Of each run: its first tap, and its distance from the window's corner.
  std::vector<Position> taps_;
  std::vector<int64_t> places_;
};

}  // namespace graft::dnn
