#include "graft/dnn/gemm.h"

#include <limits>

#include "graft/dnn/processor.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

int64_t l2_floats() { return static_cast<int64_t>(cache_sizes().l2 / sizeof(float)); }

}  // namespace

bool Gemm::takes_single_columns(int64_t columns, int64_t run_length) {
  // In a panel, a run takes a multiply-add for each element. By itself, a column takes a slower one
  // for each vector, and then adds up the lanes.
  const int64_t lanes = simd::gemm_kernel().lanes;
  return columns * (3 * divide_up(run_length, lanes) / 2 + 12) < run_length;
}

Gemm::Gemm(int64_t columns, int64_t groups, int64_t run_length) : columns_(columns) {
  const bool is_single = takes_single_columns(columns, run_length);
  const int64_t lanes = is_single ? 1 : kernel_.lanes;
  int64_t position = 0;
  for (int64_t group = 0; group < groups; ++group) {
    const IndexRange vectors{0, divide_up(columns, lanes)};
    vectors.for_each_block(is_single ? 1 : kernel_.panel_vectors, [&](IndexRange block) {
      const int64_t first = block.begin * lanes;
      const int64_t width = block.size() * lanes;
      panels_.push_back(
          {group * columns + first, std::min(width, columns - first), width, position});
      position += width;
      widest_panel_ = std::max(widest_panel_, width);
    });
  }
  // A slice of a panel serves every row of a block, while the next slice arrives.
  slice_depth_ = std::max<int64_t>(64, l2_floats() / 16 / widest_panel_);
}

std::string Gemm::to_string() const {
  return cat(panels_.size(), " panels of up to ", widest_panel_, " by ", kernel_.lanes, " for ",
             columns_, " columns");
}

void Gemm::multiply(const simd::RowSet& a, const Panel& panel, const float* packed,
                    const simd::Destination& c, std::span<const float> upcoming) const {
  if (panel.width == 1) {
    column_kernel_.dot_rows(a, packed, c);
    return;
  }
  const int64_t runs = std::ssize(a.runs);
  const auto limit = [&](std::span<const float> floats, int64_t depth) {
    return floats.first(std::min<size_t>(floats.size(), depth * panel.width));
  };
  // A single row reads the panel only once.
  if (runs * a.run_length <= slice_depth_ || a.rows.size() == 1) {
    kernel_.multiply(a, packed, panel.columns, c,
                     upcoming.first(std::min<size_t>(upcoming.size(), l2_floats() / 4)));
    return;
  }
  // A slice is several whole runs, or a part of one. The sums pass through `c` between slices.
  const float* const end = packed + runs * a.run_length * panel.width;
  simd::Destination partial{c.data, c.stride, c.bias, c.addend};
  const int64_t most_runs = std::max<int64_t>(1, slice_depth_ / a.run_length);
  IndexRange{0, runs}.for_each_block(most_runs, [&](IndexRange some_runs) {
    IndexRange{0, a.run_length}.for_each_block(slice_depth_, [&](IndexRange part) {
      const simd::RowSet slice{a.data + part.begin * a.step, a.rows,
                               a.runs.subspan(some_runs.begin, some_runs.size()), part.size(),
                               a.step};
      const int64_t depth = some_runs.size() * part.size();
      const float* const next = packed + depth * panel.width;
      if (next == end) {
        partial.low = c.low;
        partial.high = c.high;
      }
      kernel_.multiply(slice, packed, panel.columns, partial,
                       limit(next == end ? upcoming : std::span(next, end), depth));
      packed = next;
      partial.bias = nullptr;
      partial.addend = c.data;
    });
  });
}

void Gemm::multiply_planes(const Planes& planes, simd::RowSet a, const float* packed, int64_t index,
                           IndexRange panels, float* c) const {
  const Panel panel = panels_[index].padded();
  const int64_t depth = std::ssize(a.runs) * a.run_length;
  const std::span own = packed_panel(packed, index, planes.count * depth);
  const std::span next =
      packed_panel(packed, index + 1 < panels.end ? index + 1 : panels.begin, planes.count * depth);
  const size_t size = depth * panel.width;
  const float* const first = a.data;
  for (int64_t plane = 0; plane < planes.count; ++plane) {
    a.data = first + plane * planes.a_stride;
    multiply(a, panel, own.data() + plane * size, {c + plane * planes.c_stride, panel.width},
             plane + 1 < planes.count ? own.subspan((plane + 1) * size, size)
                                      : next.first(next.size() / planes.count));
  }
}

int64_t block_rows(int64_t row_floats) {
  return std::clamp<int64_t>(l2_floats() * 2 / 5 / row_floats, 48, 240);
}

std::vector<int64_t> strided_offsets(int64_t count, int64_t stride) {
  std::vector<int64_t> offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * stride;
  return offsets;
}

GemmShares::GemmShares(int threads, int64_t rows, int64_t panels, int64_t all_weights,
                       int64_t row_floats)
    : rows_(rows), panels_(panels) {
  // Fetching a float from beyond L2 takes about as long as this many multiply-adds.
  const double fetch = 16;
  const auto cost = [&](int64_t share_rows, int64_t share_panels) {
    const int64_t share_weights = all_weights * share_panels / panels_;
    const auto weights = static_cast<double>(share_weights);
    const auto count = static_cast<double>(share_rows);
    return count * weights + fetch * (weights + count * static_cast<double>(row_floats));
  };
  constexpr double multiply_adds_per_operation = 8;
  threads = threads_for(threads, static_cast<int64_t>(std::min(
                                     cost(rows, panels_) / multiply_adds_per_operation, 1e15)));
  double best = std::numeric_limits<double>::infinity();
  for (int parts = 1; parts <= std::min<int64_t>(threads, panels_); ++parts) {
    const auto row_parts = static_cast<int>(std::min<int64_t>(threads / parts, rows));
    const double time = cost(divide_up(rows, row_parts), divide_up(panels_, parts));
    if (time < best) {
      best = time;
      row_parts_ = row_parts;
      panel_parts_ = parts;
    }
  }
}

}  // namespace graft::dnn
