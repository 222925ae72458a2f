#include "graft/dnn/gemm_packing.h"

#include <algorithm>
#include <cstring>

#include "graft/dnn/simd/transpose_floats.h"

namespace graft::dnn {
namespace {

constexpr int64_t line = 16;

// A panel's rows are too short to pay for a call of memcpy.
void copy_row(const float* from, int64_t count, float* to) {
  constexpr int64_t chunk = 8;
  if (count < chunk) {
    std::copy_n(from, count, to);
    return;
  }
  for (int64_t i = 0; i + chunk < count; i += chunk) {
    std::memcpy(to + i, from + i, chunk * sizeof(float));
    asm("");  // Keeps the compiler from turning the loop into that call.
  }
  std::memcpy(to + count - chunk, from + count - chunk, chunk * sizeof(float));
}

// True if each column is contiguous, with the middle index running fastest, as in OIHW.
bool has_contiguous_columns(const PanelSource& s) {
  int64_t expected = 1;
  for (const Steps& index : {s.middle, s.outer, s.inner}) {
    if (index.count > 1 && index.stride != expected) return false;
    expected *= index.count;
  }
  return true;
}

void pack_transposed(const PanelSource& s, int64_t width, float* panel) {
  constexpr int64_t side = 64;
  alignas(64) float block[side * side];
  const simd::TransposeFloats transpose;
  const int64_t taps = s.middle.count * s.outer.count;
  for (int64_t left = 0; left < s.columns.count; left += side) {
    const int64_t columns = std::min(side, s.columns.count - left);
    int64_t tap = 0;
    int64_t inner = 0;
    for (int64_t top = 0; top < s.rows(); top += side) {
      const int64_t rows = std::min(side, s.rows() - top);
      const float* from = s.data + left * s.columns.stride + top;
      if (taps == 1) {
        transpose(from, s.columns.stride, panel + top * width + left, width, columns, rows);
        continue;
      }
      transpose(from, s.columns.stride, block, side, columns, rows);
      for (int64_t i = 0; i < rows; ++i) {
        copy_row(block + i * side, columns, panel + (tap * s.inner.count + inner) * width + left);
        if (++tap == taps) tap = 0, ++inner;
      }
    }
  }
}

void pack_by_rows(const PanelSource s, int64_t width, float* panel) {
  // Rows that lie far apart defeat the processor's own prefetching.
  const int64_t ahead = 8 * s.inner.stride;
  for (int64_t inner = 0; inner < s.inner.count; ++inner) {
    float* row = panel + inner * width;
    for (int64_t outer = 0; outer < s.outer.count; ++outer) {
      for (int64_t middle = 0; middle < s.middle.count; ++middle, row += s.inner.count * width) {
        const float* from =
            s.data + outer * s.outer.stride + middle * s.middle.stride + inner * s.inner.stride;
        if (inner + 8 < s.inner.count) {
          __builtin_prefetch(from + ahead + (s.columns.count - 1) * s.columns.stride);
          __builtin_prefetch(from + ahead);
        }
        if (s.columns.stride == 1) {
          copy_row(from, s.columns.count, row);
        } else {
          for (int64_t j = 0; j < s.columns.count; ++j) row[j] = from[j * s.columns.stride];
        }
      }
    }
  }
}

// The usual case: full rows of a plain matrix, which are a cache line each.
void pack_lines(const float* from, Steps rows, float* panel) {
  constexpr int64_t ahead = 16;
  for (int64_t i = 0; i < rows.count; ++i, from += rows.stride, panel += line) {
    if (i + ahead < rows.count) {
      __builtin_prefetch(from + ahead * rows.stride);
      __builtin_prefetch(from + ahead * rows.stride + line - 1);
    }
    std::memcpy(panel, from, line * sizeof(float));
  }
}

}  // namespace

void pack_panel(const PanelSource& source, int64_t width, float* panel) {
  if (source.columns.count < width) std::fill_n(panel, source.rows() * width, 0.0F);
  if (source.columns.stride != 1 && has_contiguous_columns(source)) {
    pack_transposed(source, width, panel);
  } else if (width == line && source.columns.count == line && source.columns.stride == 1 &&
             source.rows() == source.inner.count) {
    pack_lines(source.data, source.inner, panel);
  } else {
    pack_by_rows(source, width, panel);
  }
}

}  // namespace graft::dnn
