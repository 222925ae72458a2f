#include "graft/serialization/onnx/sequence.h"

#include "graft/opr/arithmetic.h"
#include "graft/opr/body_building.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/control_flow.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/guard.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/opr/scatter.h"
#include "graft/opr/slice.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/importing/sizes.h"

namespace graft::serialization::onnx {
namespace {

// The place in a list, if both are known on import. `room` is 1 where the end is a place too.
std::optional<int64_t> known_place(const Sequence& sequence, SymbolVar position, int64_t room) {
  const std::optional<HostTensorND> value = known_value(position);
  if (sequence.is_packed() || !value) return std::nullopt;
  GRAFT_CHECK(is_integer(value->dtype()) && value->size() == 1,
              "expected one integer as the position, got ", position.type());
  const int64_t given = value->to_vector<int64_t>()[0];
  const int64_t length = std::ssize(sequence.items);
  GRAFT_CHECK(given >= -length && given < length + room, "expected a position in a sequence of ",
              length, " tensors, got ", given);
  return given < 0 ? given + length : given;
}

SymbolVar row_of(SymbolVar item) {
  ComputingGraph& graph = item.graph();
  const SymbolVar sizes = sizes_of(item, 0);
  const SymbolVar ones = opr::integers(graph, std::vector<int64_t>(max_rank, 1));
  const SymbolVar row = size_list(graph, {size_of_axis(sizes, 0), sizes, ones});
  return opr::Slice::make(row, {{.end = max_rank + 1}}).reshape({1, max_rank + 1});
}

// How many elements the items of these rows have, as a list of one.
SymbolVar elements_in(SymbolVar rows) {
  const SymbolVar counts = opr::reduce_prod(opr::Slice::make(rows, {{.axis = 1, .start = 1}}), {1});
  return opr::reduce_sum(counts, {0}, true);
}

// A packed sequence, cut before a position and again after the `count` items from there.
struct Cut {
  SymbolVarArray elements;
  SymbolVarArray sizes;
};

Cut cut(const Sequence& sequence, SymbolVar position, int64_t count) {
  ComputingGraph& graph = position.graph();
  GRAFT_CHECK(is_integer(position.dtype()), "expected one integer as the position, got ",
              position.type());
  const Sequence whole = packed(sequence, graph);
  const SymbolVar length = size_of_axis(whole.sizes, 0);
  const SymbolVar asked = opr::Cast::make(position, DType::Int64).reshape({1});
  const SymbolVar given =
      opr::Guard::make(asked, asked, -length, length - count, {"a position in the sequence"});
  const SymbolVar before = opr::where(given < 0, given + length, given);
  const SymbolVar parts = size_list(graph, {before, count, -1});
  const SymbolVarArray rows = opr::Split::make(whole.sizes, parts, {.count = 3});
  const SymbolVar spans = size_list(graph, {elements_in(rows[0]), elements_in(rows[1]), -1});
  return {opr::Split::make(whole.elements, spans, {.count = 3}), rows};
}

// Parts of the shapes [outer, lengths[k]] lie one after the other. Gives the place among them of
// each element of the [outer, total] that they make side by side.
SymbolVar places_side_by_side(SymbolVar lengths, SymbolVar outer, SymbolVar total) {
  ComputingGraph& graph = lengths.graph();
  const SymbolVar zero = opr::integers(graph, {0});
  const SymbolVar starts = opr::Cumulate::make(lengths, zero, {.exclusive = true});
  const SymbolVar nr_starting =
      opr::ScatterElements::make(zero.broadcast(total + 1), starts, opr::zeros_like(starts) + 1,
                                 {.mode = dnn::ScatterMode::Add});
  const SymbolVar parts =
      opr::Slice::make(opr::Cumulate::make(nr_starting, zero), {{.end = -1}}) - 1;
  const SymbolVar rows = opr::arange(outer.reshape(TensorShape{})).reshape({-1, 1});
  return opr::Gather::make(starts, parts) * (outer - 1) +
         opr::arange(total.reshape(TensorShape{})) + rows * opr::Gather::make(lengths, parts);
}

}  // namespace

Shape either(const std::optional<Shape>& a, const Shape& b) {
  return opr::either_shape(a.value_or(b), b);
}

std::optional<Shape> item_shape(const Sequence& sequence) {
  std::optional<Shape> shape = sequence.item_shape;
  for (const SymbolVar item : sequence.items) shape = either(shape, item.type().shape);
  return shape;
}

Sequence packed(const Sequence& sequence, ComputingGraph& graph) {
  if (sequence.is_packed()) return sequence;
  SymbolVarArray elements = {opr::ImmutableTensor::adopt(graph, HostTensorND(sequence.dtype))};
  SymbolVarArray rows = {opr::integers(graph, {}).reshape({0, max_rank + 1})};
  for (const SymbolVar item : sequence.items) {
    elements.push_back(item.flatten());
    rows.push_back(row_of(item));
  }
  return {sequence.dtype,
          {},
          opr::Concat::make(elements, 0),
          opr::Concat::make(rows, 0),
          item_shape(sequence)};
}

SymbolVar length_of(const Sequence& sequence, ComputingGraph& graph) {
  if (sequence.is_packed()) return size_of_axis(sequence.sizes, 0).reshape(TensorShape{});
  return opr::scalar(graph, static_cast<double>(sequence.items.size()), DType::Int64);
}

SymbolVar item_at(const Sequence& sequence, SymbolVar position) {
  if (const auto place = known_place(sequence, position, 0)) return sequence.items[*place];
  const Cut parts = cut(sequence, position, 1);
  const SymbolVar row = parts.sizes[1].flatten();
  const Shape shape = item_shape(sequence).value_or(Shape::unknown());
  if (!shape.has_rank()) {
    const SymbolVar rank = opr::Slice::make(row, {{.end = 1}});
    return parts.elements[1].reshape(
        opr::Slice::make(row, opr::integers(row.graph(), {1}), rank + 1));
  }
  std::vector<SizePart> sizes;
  for (const Dim& dim : shape.dims()) {
    const int64_t column = 1 + std::ssize(sizes);
    sizes.push_back(dim.is_known() ? SizePart(dim.value())
                                   : opr::Slice::make(row, {{.start = column, .end = column + 1}}));
  }
  return reshape_to(parts.elements[1], sizes);
}

Sequence with_item(const Sequence& sequence, SymbolVar item, SymbolVar position) {
  const std::optional<Shape> shape = item_shape(sequence);
  // PyTorch declares every empty list as one of floats.
  Sequence result = shape ? sequence : Sequence{item.dtype()};
  if (std::ssize(result.items) >= longest_list) result = packed(result, item.graph());
  GRAFT_CHECK(item.dtype() == result.dtype, "expected a tensor of ", result.dtype,
              " like the sequence's others, got ", item.type());
  if (const auto place = position ? known_place(result, position, 1) : std::ssize(result.items);
      place && !result.is_packed()) {
    result.items.insert(result.items.begin() + *place, item);
    return result;
  }
  Cut parts = position ? cut(result, position, 0) : Cut{{result.elements, {}}, {result.sizes, {}}};
  parts.elements[1] = item.flatten();
  parts.sizes[1] = row_of(item);
  return {result.dtype,
          {},
          opr::Concat::make(parts.elements, 0),
          opr::Concat::make(parts.sizes, 0),
          either(shape, item.type().shape)};
}

Sequence without_item(const Sequence& sequence, SymbolVar position) {
  if (const auto place = known_place(sequence, position, 0)) {
    Sequence result = sequence;
    result.items.erase(result.items.begin() + *place);
    return result;
  }
  const auto [elements, sizes] = cut(sequence, position, 1);
  return {sequence.dtype,
          {},
          opr::Concat::make({elements[0], elements[2]}, 0),
          opr::Concat::make({sizes[0], sizes[2]}, 0),
          item_shape(sequence)};
}

SymbolVar joined_items(const Sequence& sequence, SymbolVar first, int64_t axis, bool stacks) {
  ComputingGraph& graph = first.graph();
  const int along = normalize_axis(axis, first.type().shape.rank());
  const SymbolVar zero = opr::integers(graph, {0});
  // There must be a first item, even where its shape is known without reading it.
  const SymbolVar length = size_of_axis(sequence.sizes, 0);
  const SymbolVar sizes =
      opr::Guard::make(sequence.sizes, zero, zero, length - 1, {"a position in the sequence"});
  // A row of sizes starts with the rank.
  std::vector<int64_t> shared = axis_range(0, max_rank + 1);
  if (!stacks) shared.erase(shared.begin() + 1 + along);
  const SymbolVar others = opr::Gather::make(sizes, opr::integers(graph, shared), 1);
  const SymbolVar spread = opr::reduce_max(others, {0}) - opr::reduce_min(others, {0});
  const SymbolVar elements =
      opr::Guard::make(sequence.elements, opr::reduce_max(spread), zero, zero,
                       {"the difference between sizes that the sequence's tensors must share"});

  const SymbolVar column =
      opr::Gather::make(sizes, opr::scalar(graph, stacks ? 0 : 1 + along, DType::Int64), 1);
  const SymbolVar lengths = stacks ? opr::zeros_like(column) + 1 : column;
  const SymbolVar total = opr::reduce_sum(lengths, {0}, true);
  const SymbolVar before = sizes_of(first, 0, along);
  const SymbolVar after = sizes_of(first, along + 1);
  if (along == 0) return reshape_to(elements, {total, after});
  const SymbolVar outer = opr::reduce_prod(before, {0}, true);
  const SymbolVar gathered = opr::Gather::make(reshape_to(elements, {outer * total, after}),
                                               places_side_by_side(lengths, outer, total));
  return reshape_to(gathered, {before, total, after});
}

}  // namespace graft::serialization::onnx
