#pragma once

#include "graft/dnn/simd/transpose.h"

namespace graft::dnn::simd {

/// Transposes blocks of floats of any size, inside a kernel that wants them the other way round.
class TransposeFloats {
 public:
  /// `from` has `rows` rows of `columns`. A pitch is the number of floats between rows.
  void operator()(const float* from, int64_t from_pitch, float* to, int64_t to_pitch, int64_t rows,
                  int64_t columns) const {
    constexpr int64_t size = sizeof(float);
    if (vectorized_(reinterpret_cast<const std::byte*>(from), from_pitch * size,
                    reinterpret_cast<std::byte*>(to), to_pitch * size, /*rows=*/columns,
                    /*columns=*/rows)) {
      return;
    }
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < columns; ++c) to[c * to_pitch + r] = from[r * from_pitch + c];
    }
  }

 private:
  TransposeFunction vectorized_ = transpose_function();
};

}  // namespace graft::dnn::simd
