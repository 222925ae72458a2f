#include "graft/dnn/loop_nest.h"
#include "graft/dnn/index_range.h"

namespace graft::dnn {
namespace {

Loop in_steps_of(Loop loop, int64_t step) {
  loop.size = divide_up(loop.size, step);
  for (int64_t& stride : loop.stride) stride *= step;
  return loop;
}

bool continues(const Loop& outer, const Loop& inner) {
  return std::ranges::equal(outer.stride, inner.stride,
                            [&](int64_t a, int64_t b) { return a == b * inner.size; });
}

}  // namespace

LoopNest collapse(std::span<const TensorLayout> operands) {
  LoopNest nest;
  nest.reserve(4);
  for (int axis = 0; axis < operands[0].ndim; ++axis) {
    Loop loop{.size = operands[0][axis]};
    if (loop.size == 1) continue;
    for (size_t i = 0; i < operands.size(); ++i) {
      loop.stride[i] = operands[i].stride[axis] * static_cast<int64_t>(size_of(operands[i].dtype));
    }
    if (!nest.empty() && continues(nest.back(), loop)) loop.size *= take_innermost(nest).size;
    nest.push_back(loop);
  }
  return nest;
}

Loop take_innermost(LoopNest& nest) {
  if (nest.empty()) return {};
  const Loop loop = nest.back();
  nest.pop_back();
  return loop;
}

int64_t nr_steps(const LoopNest& nest) {
  int64_t steps = 1;
  for (const Loop& loop : nest) steps *= loop.size;
  return steps;
}

TiledNest::TiledNest(LoopNest outer, const Loop& rows, const Loop& columns, int64_t area,
                     int64_t max_columns)
    : nest_(std::move(outer)),
      rows_(rows.size),
      columns_(columns.size),
      tile_columns_(std::min({columns_, max_columns, area})),
      tile_rows_(std::min(rows_, area / tile_columns_)) {
  // Multiples of 16 rows make whole vectors, whatever the number of columns.
  if (tile_rows_ > 16 && tile_rows_ < rows_) tile_rows_ -= tile_rows_ % 16;
  nest_.push_back(in_steps_of(rows, tile_rows_));
  nest_.push_back(in_steps_of(columns, tile_columns_));
  nr_tiles_ = nr_steps(nest_);
}

}  // namespace graft::dnn
