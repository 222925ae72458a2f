#include "graft/dnn/gemm_packing.h"

#include <algorithm>

#include "graft/dnn/simd/transpose_floats.h"

namespace graft::dnn {
namespace {

// For a source whose columns are contiguous, with the outer index running fastest, as in OIHW.
void pack_transposed(const PanelSource& s, int64_t width, float* panel) {
  constexpr int64_t side = 64;
  alignas(64) float block[side * side];
  const simd::TransposeFloats transpose;
  const int64_t depth = s.outer * s.inner;
  for (int64_t left = 0; left < s.columns; left += side) {
    const int64_t columns = std::min(side, s.columns - left);
    int64_t outer = 0;
    int64_t inner = 0;
    for (int64_t top = 0; top < depth; top += side) {
      const int64_t rows = std::min(side, depth - top);
      const float* from = s.data + left * s.column_stride + top;
      if (s.outer == 1) {
        transpose(from, s.column_stride, panel + top * width + left, width, columns, rows);
        continue;
      }
      transpose(from, s.column_stride, block, side, columns, rows);
      for (int64_t i = 0; i < rows; ++i) {
        std::copy_n(block + i * side, columns, panel + (outer * s.inner + inner) * width + left);
        if (++outer == s.outer) outer = 0, ++inner;
      }
    }
  }
}

void pack_by_rows(const PanelSource& s, int64_t width, float* panel) {
  for (int64_t inner = 0; inner < s.inner; ++inner) {
    for (int64_t outer = 0; outer < s.outer; ++outer) {
      const float* from = s.data + outer * s.outer_stride + inner * s.inner_stride;
      float* row = panel + (outer * s.inner + inner) * width;
      if (s.column_stride == 1) {
        std::copy_n(from, s.columns, row);
      } else {
        for (int64_t j = 0; j < s.columns; ++j) row[j] = from[j * s.column_stride];
      }
    }
  }
}

}  // namespace

void pack_panel(const PanelSource& source, int64_t width, float* panel) {
  if (source.columns < width) std::fill_n(panel, source.outer * source.inner * width, 0.0F);
  const bool has_contiguous_columns =
      source.inner_stride == source.outer && (source.outer == 1 || source.outer_stride == 1);
  if (has_contiguous_columns && source.column_stride != 1) {
    pack_transposed(source, width, panel);
  } else {
    pack_by_rows(source, width, panel);
  }
}

}  // namespace graft::dnn
