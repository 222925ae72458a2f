// Shapes as rank-1 int64 tensors, for compositions that must work at any size. What is known on
// import becomes a constant.
#pragma once

#include <variant>

#include "graft/graph/graph.h"

namespace graft::serialization {

/// A number, or a list of sizes.
using SizePart = std::variant<int64_t, SymbolVar>;

/// The parts, joined.
SymbolVar size_list(ComputingGraph& graph, const std::vector<SizePart>& parts);

/// `x` in the shape that the parts make up, of which one may be -1.
SymbolVar reshape_to(SymbolVar x, const std::vector<SizePart>& parts);

/// The sizes of axes [first, last). Negative bounds count from the back, and then both are clamped.
SymbolVar sizes_of(SymbolVar x, int64_t first, int64_t last = INT64_MAX);

/// One element of a list, at rank 0.
SymbolVar element_at(SymbolVar list, int64_t index);

/// A list with the size of one axis.
SymbolVar size_of_axis(SymbolVar x, int64_t axis);

/// `x` as a matrix whose rows run over the axes before `axis`.
SymbolVar as_matrix(SymbolVar x, int64_t axis);

/// The numbers [first, last).
std::vector<int64_t> axis_range(int64_t first, int64_t last);

/// `x` followed by `count` axes of size 1.
SymbolVar with_trailing_axes(SymbolVar x, int64_t count);

/// `x` without `axes`, which have size 1. Where it has just been given them, this undoes that.
SymbolVar without_axes(SymbolVar x, const std::vector<int64_t>& axes);

/// `x`, which has `rank`, repeated along `axis`. `count` is a list of one number.
SymbolVar repeat_axis(SymbolVar x, int axis, int rank, SymbolVar count);

}  // namespace graft::serialization
