// The operators that select elements by their places.

#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/guard.h"
#include "graft/opr/reduce.h"
#include "graft/opr/scatter.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/families.h"

namespace graft::serialization::paddle {
namespace {

using opr::Cast;
using opr::Gather;

// `ids` as int64, in a run that fails unless all lie from 0 to below `count`.
SymbolVar checked_ids(SymbolVar ids, SymbolVar count) {
  ids = Cast::make(ids, DType::Int64);
  const SymbolVar first = ids.make_scalar(0);
  const SymbolVar last = count - 1;
  // Both are the same for all valid ids, so that those share one plan.
  const SymbolVar lowest = opr::min(opr::reduce_min(ids), first);
  const SymbolVar highest = opr::max(opr::reduce_max(ids), last);
  return opr::Guard::make(ids, opr::where(lowest < first, lowest, highest), first, last,
                          {"each id"});
}

// Padding reads as zeros, whatever its row holds.
SymbolVar embedding(Node& node, SymbolVar ids) {
  const SymbolVar rows =
      Gather::make(node.input("W"), checked_ids(ids, size_of_axis(node.input("W"), 0)));
  const int64_t padding = node.integer("padding_idx", -1);
  if (padding == -1) return rows;
  return opr::where(with_trailing_axes(opr::equal(ids, padding), 1), rows.make_scalar(0), rows);
}

// The indices may be a column.
SymbolVar gather(Node& node) {
  const SymbolVar indices = node.input("Index");
  return Gather::make(node.input(), node.rank(indices) == 2 ? without_axes(indices, {1}) : indices,
                      node.integer("axis", 0));
}

// Each coordinate is looked up among the places of its axis, so that a negative one counts from the
// back and one out of range is an error.
SymbolVar gather_nd(Node& node) {
  const SymbolVar x = node.input();
  const SymbolVar indices = node.input("Index");
  const Dim length = indices.type().shape[normalize_axis(-1, node.rank(indices))];
  if (!length.is_known()) node.unsupported("with a number of coordinates that varies");
  GRAFT_CHECK(length.value() >= 1 && length.value() <= node.rank(x), "expected from 1 to ",
              node.rank(x), " coordinates for ", x.type(), ", got ", indices.type());
  SymbolVar offsets;
  for (int axis = 0; axis < length.value(); ++axis) {
    const SymbolVar size = size_of_axis(x, axis).reshape(TensorShape{});
    const SymbolVar place =
        Gather::make(opr::arange(size), Gather::make(indices, size.make_scalar(axis), -1));
    offsets = offsets ? offsets * size + place : place;
  }
  return Gather::make(reshape_to(x, {-1, sizes_of(x, length.value())}), offsets);
}

SymbolVar one_hot(Node& node) {
  const SymbolVar depth = node.number("depth", DType::Int64);
  const SymbolVar classes = opr::arange(depth);
  const SymbolVar given = Cast::make(node.input(), DType::Int64);
  const SymbolVar ids =
      with_trailing_axes(node.flag("allow_out_of_range") ? given : checked_ids(given, depth), 1);
  return Cast::make(opr::equal(ids, classes), node.dtype("dtype", DType::Float32));
}

SymbolVar triangle(Node& node, bool lower) {
  const SymbolVar x = node.input();
  const SymbolVar diagonal =
      opr::arange(size_of_axis(x, -1)) - with_trailing_axes(opr::arange(size_of_axis(x, -2)), 1);
  const SymbolVar last = node.number("diagonal", DType::Int64, 0);
  return opr::where(lower ? diagonal <= last : diagonal >= last, x, x.make_scalar(0));
}

}  // namespace

void add_indexing(ConverterTable& table) {
  table.add("gather", gather);
  table.add("gather_nd", gather_nd);
  table.add("index_select", gather);
  table.add("lookup_table",
            [](Node& node) { return embedding(node, without_axes(node.input("Ids"), {-1})); });
  table.add("lookup_table_v2", [](Node& node) { return embedding(node, node.input("Ids")); });
  table.add("one_hot_v2", one_hot);
  table.add(
      "take_along_axis",
      [](Node& node) {
        return opr::GatherElements::make(node.input("Input"), node.input("Index"),
                                         node.integer("axis"));
      },
      "Result");
  table.add("tril", [](Node& node) { return triangle(node, true); });
  table.add("tril_triu", [](Node& node) { return triangle(node, node.flag("lower")); });
  table.add("triu", [](Node& node) { return triangle(node, false); });
}

}  // namespace graft::serialization::paddle
