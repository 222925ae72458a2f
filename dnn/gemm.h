// Large products from the kernel in simd/gemm.h: panels, cache blocks and the threads' shares.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "graft/dnn/simd/gemm.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// The indices [begin, end).
struct IndexRange {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
  /// The `index`th of `count` nearly equal parts.
  IndexRange part(int64_t index, int64_t count) const {
    return {begin + size() * index / count, begin + size() * (index + 1) / count};
  }
  /// Calls `function(block)` for the fewest nearly equal parts of at most `limit` indices.
  template <class Function>
  void for_each_block(int64_t limit, const Function& function) const {
    const int64_t count = divide_up(size(), limit);
    for (int64_t i = 0; i < count; ++i) function(part(i, count));
  }
};

/// Neighbouring columns of the right operand, packed row by row.
struct Panel {
  int64_t first_column;
  int64_t columns;
  /// `columns`, rounded up to whole vectors.
  int64_t width;
  /// The sum of the widths of the panels before it.
  int64_t position;
};

/// Multiplies by a matrix of a given width, or by `groups` of them side by side.
class Gemm {
 public:
  explicit Gemm(int64_t columns, int64_t groups = 1);

  const std::vector<Panel>& panels() const { return panels_; }
  /// The sum of the panels' widths.
  int64_t packed_width() const { return panels_.back().position + panels_.back().width; }
  int64_t widest_panel() const { return widest_panel_; }
  /// Names the division into panels, for `Packing::format`.
  std::string to_string() const;

  /// Stores the product of `a` and one panel, whose rows are at `packed`, in the first columns of
  /// `c`. `upcoming` is what the caller will multiply by next.
  void multiply(const simd::RowSet& a, const Panel& panel, const float* packed,
                const simd::Destination& c, std::span<const float> upcoming = {}) const;

  /// Where panel `index` lies among all the packed panels, each with `depth` rows.
  std::span<const float> packed_panel(const float* packed, int64_t index, int64_t depth) const {
    return {packed + panels_[index].position * depth,
            static_cast<size_t>(panels_[index].width * depth)};
  }

 private:
  simd::GemmKernel kernel_ = simd::gemm_kernel();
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
  GemmShares(int threads, int64_t rows, const Gemm& gemm, int64_t depth, int64_t row_floats);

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
