// Loops that do nothing but arithmetic, or nothing but reading, as fast as the processor can.
#pragma once

#include <cstdint>
#include <span>

namespace graft::dnn::simd {

struct PeakKernels {
  /// These return how many operations `rounds` made, with a multiply-add as two.
  double (*float_arithmetic)(int64_t rounds);
  double (*int8_arithmetic)(int64_t rounds);
  /// Reads all of `values` but the last few, and returns how many bytes that was.
  double (*read)(std::span<const int32_t> values);
};

/// The version for the current instruction set.
PeakKernels peak_kernels();

}  // namespace graft::dnn::simd
