// Sequences as compositions of tensor operators. A position is an integer with one element, which
// counts from the back if it is negative. One that is out of range is an error, on import or in the
// run. Changing a packed sequence copies it.
#pragma once

#include "graft/serialization/onnx/value.h"

namespace graft::serialization::onnx {

/// A longer sequence is packed, so that a size in a file cannot ask for any number of variables,
/// and a chain of insertions does not copy ever longer lists.
inline constexpr int64_t longest_list = 4096;

/// What holds of a tensor that has one shape or the other, if there is a first.
Shape either(const std::optional<Shape>& a, const Shape& b);

/// What holds of every item's shape, or nothing if there cannot be any.
std::optional<Shape> item_shape(const Sequence& sequence);
Sequence packed(const Sequence& sequence, ComputingGraph& graph);

/// A rank-0 int64.
SymbolVar length_of(const Sequence& sequence, ComputingGraph& graph);
SymbolVar item_at(const Sequence& sequence, SymbolVar position);
/// A null `position` is the end.
Sequence with_item(const Sequence& sequence, SymbolVar item, SymbolVar position = {});
Sequence without_item(const Sequence& sequence, SymbolVar position);
/// The items of a packed sequence joined along `axis`, which is a new one if `stacks`. `first` is
/// the first item, with that new axis, and its rank is known.
SymbolVar joined_items(const Sequence& sequence, SymbolVar first, int64_t axis, bool stacks);

}  // namespace graft::serialization::onnx
