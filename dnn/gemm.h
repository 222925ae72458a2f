// Large products from the kernel in simd/gemm.h: panels, cache blocks and the threads' shares.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "graft/dnn/index_range.h"
#include "graft/dnn/simd/gemm.h"
#include "graft/dnn/simd/matrix_vector.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {

/// The `runs` of a `RowSet` whose rows are in one piece.
inline constexpr int64_t one_run[] = {0};

/// Neighbouring columns of the right operand, packed row by row.
struct Panel {
  int64_t first_column;
  int64_t columns;
  /// `columns`, rounded up to whole vectors, or 1 for a column by itself.
  int64_t width;
  /// The sum of the widths of the panels before it.
  int64_t position;

  /// With the padding as columns, for a destination that has room: whole vectors store faster.
  Panel padded() const { return {first_column, width, width, position}; }
};

/// Multiplies by a matrix of a given width, or by `groups` of them side by side.
class Gemm {
 public:
  /// A caller whose left operands all have contiguous runs of `run_length` may say so.
  explicit Gemm(int64_t columns, int64_t groups = 1, int64_t run_length = 0);

  /// True if so few columns are better taken one by one, with the vectors along the runs.
  static bool takes_single_columns(int64_t columns, int64_t run_length);

  const std::vector<Panel>& panels() const { return panels_; }
  /// The sum of the panels' widths.
  int64_t packed_width() const { return panels_.back().position + panels_.back().width; }
  int64_t widest_panel() const { return widest_panel_; }
  /// The columns of some neighbouring panels.
  IndexRange columns(IndexRange panels) const {
    const Panel& last = panels_[panels.end - 1];
    return {panels_[panels.begin].first_column, last.first_column + last.columns};
  }
  /// Names the division into panels, for `Packing::format`.
  std::string to_string() const;

  /// Stores the product of `a` and one panel, whose rows are at `packed`, in the first columns of
  /// `c`. `upcoming` is what the caller will multiply by next.
  void multiply(const simd::RowSet& a, const Panel& panel, const float* packed,
                const simd::Destination& c, std::span<const float> upcoming = {}) const;

  /// Several products of one size, and the distances between their operands and their results.
  struct Planes {
    int64_t count;
    int64_t a_stride;
    int64_t c_stride;
  };

  /// Multiplies each plane of `a` by its part of panel `index`, into rows as wide as the panel. The
  /// caller goes round and round through `panels`.
  void multiply_planes(const Planes& planes, simd::RowSet a, const float* packed, int64_t index,
                       IndexRange panels, float* c) const;

  /// Where panel `index` lies among all the packed panels, each with `depth` rows.
  std::span<const float> packed_panel(const float* packed, int64_t index, int64_t depth) const {
    return {packed + panels_[index].position * depth,
            static_cast<size_t>(panels_[index].width * depth)};
  }

 private:
  simd::GemmKernel kernel_ = simd::gemm_kernel();
  simd::MatrixVectorKernel column_kernel_ = simd::matrix_vector_kernel();
  int64_t columns_;
  std::vector<Panel> panels_;
  int64_t widest_panel_ = 0;
  int64_t slice_depth_;
};

/// The most rows of `row_floats` floats to take through all the panels together, so that they stay
/// in the cache.
int64_t block_rows(int64_t row_floats);

/// 0, stride, 2 * stride, ...
std::vector<int64_t> strided_offsets(int64_t count, int64_t stride);

/// A product's rows and panels, divided among threads. Rows are preferred: a thread then reads the
/// rows that it wrote in the layer before.
class GemmShares {
 public:
  /// `depth` is the length of a row, and `row_floats` what the row adds to the memory read.
  GemmShares(int threads, int64_t rows, const Gemm& gemm, int64_t depth, int64_t row_floats)
      : GemmShares(threads, rows, std::ssize(gemm.panels()), depth * gemm.packed_width(),
                   row_floats) {}
  /// The same for `panels` that hold `all_weights` floats together.
  GemmShares(int threads, int64_t rows, int64_t panels, int64_t all_weights, int64_t row_floats);

  int count() const { return row_parts_ * panel_parts_; }
  int row_parts() const { return row_parts_; }
  int64_t most_rows() const { return divide_up(rows_, row_parts_); }

  /// Calls `function(rows, panels, piece)` for each share, side by side. Shares of the same rows
  /// have the same `piece % row_parts()`.
  template <class Function>
  void run(const Function& function) const {
    parallel(count(), [&](int piece) {
      function(IndexRange{0, rows_}.part(piece % row_parts_, row_parts_),
               IndexRange{0, panels_}.part(piece / row_parts_, panel_parts_), piece);
    });
  }

 private:
  int64_t rows_;
  int64_t panels_;
  int row_parts_ = 1;
  int panel_parts_ = 1;
};

}  // namespace graft::dnn
