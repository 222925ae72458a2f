// The softmax between attention's two products.
#pragma once

#include <cstdint>
#include <span>

namespace graft::dnn::simd {

/// Either `terms` to add, or `flags` that say which scores to keep.
struct ScoreMask {
  const float* terms = nullptr;
  const uint8_t* flags = nullptr;
  int64_t row_stride = 0;
  /// A row is one element, for all the keys.
  bool is_uniform = false;
};

/// Rows that start on cache lines, and may be overwritten to the end of their last line.
struct Scores {
  float* data;
  int64_t pitch;
  int64_t rows;
  int64_t keys;
  /// As in `dnn::Attention`.
  float scale;
  std::span<const ScoreMask> masks;
  float fill;
  bool zero_nan;
};

struct AttentionKernel {
  /// Scales and masks the scores, and makes weights of them, which are a softmax once each row is
  /// multiplied by its entry in `norms`. Returns the least of the rows' largest scores.
  float (*weigh)(const Scores& scores, float* norms);
  /// Multiplies each row by its norm.
  void (*normalize)(float* rows, int64_t stride, std::span<const float> norms, int64_t columns);
};

/// The version for the current instruction set.
AttentionKernel attention_kernel();

}  // namespace graft::dnn::simd
