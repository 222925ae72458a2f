// Walking several strided tensors of one shape side by side.
#pragma once

#include <algorithm>
#include <vector>

#include "graft/dnn/layout.h"

namespace graft::dnn {

/// A distance in bytes for each operand.
using Offsets = std::array<int64_t, 4>;

struct Loop {
  int64_t size = 1;
  Offsets stride{};
};

/// Nested loops, outermost first.
using LoopNest = std::vector<Loop>;

/// The fewest loops that visit up to four layouts of one shape in row-major order.
LoopNest collapse(std::span<const TensorLayout> operands);

/// Removes the innermost loop and returns it, or a loop of one step if there is none.
Loop take_innermost(LoopNest& nest);

int64_t nr_steps(const LoopNest& nest);

/// The index in each loop of a nest. It may have two loops more than a tensor has axes.
using LoopIndices = std::array<int64_t, max_rank + 2>;

/// Calls `visit(offsets, indices)` for the steps [begin, end) of `nest`.
template <class Visit>
void for_each_step(const LoopNest& nest, int64_t begin, int64_t end, const Visit& visit) {
  if (begin >= end) return;
  LoopIndices indices{};
  Offsets offsets{};
  const auto advance = [&](size_t loop, int64_t steps) {
    indices[loop] += steps;
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += steps * nest[loop].stride[i];
  };
  size_t loop = nest.size();
  for (int64_t rest = begin; rest > 0; rest /= nest[loop].size) {
    --loop;
    advance(loop, rest % nest[loop].size);
  }
  for (int64_t step = begin;;) {
    visit(offsets, indices);
    if (++step == end) return;
    for (loop = nest.size() - 1; indices[loop] + 1 == nest[loop].size; --loop) {
      advance(loop, -indices[loop]);
    }
    advance(loop, 1);
  }
}

/// A nest whose two innermost loops are cut into rectangles.
class TiledNest {
 public:
  /// Tiles have at most `area` elements and `max_columns` columns. No loop may be empty.
  TiledNest(LoopNest outer, const Loop& rows, const Loop& columns, int64_t area,
            int64_t max_columns);

  int64_t nr_tiles() const { return nr_tiles_; }
  int64_t tile_rows() const { return tile_rows_; }

  /// Calls `visit(offsets, rows, columns)` for the tiles [begin, end).
  template <class Visit>
  void for_each_tile(int64_t begin, int64_t end, const Visit& visit) const {
    const size_t last = nest_.size() - 1;
    for_each_step(nest_, begin, end, [&](const Offsets& offsets, const LoopIndices& indices) {
      visit(offsets, std::min(tile_rows_, rows_ - indices[last - 1] * tile_rows_),
            std::min(tile_columns_, columns_ - indices[last] * tile_columns_));
    });
  }

 private:
  LoopNest nest_;
  int64_t rows_;
  int64_t columns_;
  int64_t tile_columns_;
  int64_t tile_rows_;
  int64_t nr_tiles_;
};

}  // namespace graft::dnn
