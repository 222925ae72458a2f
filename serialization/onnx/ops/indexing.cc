// The operators that select elements by their places.
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/reshape.h"
#include "graft/opr/scatter.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

using opr::Gather;
using opr::ScatterElements;

SymbolVar index(ComputingGraph& graph, int64_t value) {
  return opr::ImmutableTensor::adopt(graph, HostTensorND::of<int64_t>({}, {value}));
}

// The row that coordinates on the first axes of `x` lead to, once those axes are joined. Each is
// looked up in the list of its axis's places, so that a negative one counts from the back and one
// out of range is an error.
SymbolVar row_at(SymbolVar x, const SymbolVarArray& coordinates) {
  SymbolVar row;
  for (int64_t axis = 0; axis < std::ssize(coordinates); ++axis) {
    const SymbolVar place = Gather::make(counting(x, axis), coordinates[axis]);
    row = row ? row * size_of_axis(x, axis).reshape(TensorShape{}) + place : place;
  }
  return row;
}

SymbolVar gather_at(SymbolVar x, const SymbolVarArray& coordinates) {
  const int64_t count = std::ssize(coordinates);
  return Gather::make(reshape_to(x, {size_product(x, 0, count), sizes_of(x, count)}),
                      row_at(x, coordinates));
}

// The coordinates in `x` that lie along the last axis of `indices`, after those of the batch.
SymbolVarArray read_coordinates(const OnnxNode& node, SymbolVar x, SymbolVar indices,
                                int64_t batch_axes) {
  const int rank = required_rank(node, indices);
  GRAFT_CHECK(batch_axes >= 0 && batch_axes < rank, "expected fewer batch_dims than the axes of ",
              indices.type(), ", got ", batch_axes);
  const Dim length = indices.type().shape[rank - 1];
  if (!length.is_known()) node.unsupported("with a number of coordinates that varies");
  const int64_t room = (x.type().shape.has_rank() ? x.type().shape.rank() : max_rank) - batch_axes;
  GRAFT_CHECK(length.value() >= 1 && length.value() <= room, "expected from 1 to ", room,
              " coordinates for ", x.type(), ", got ", indices.type());
  const auto coordinate = [&](int64_t i) {
    return Gather::make(indices, index(node.graph(), i), -1);
  };
  SymbolVarArray coordinates;
  for (int axis = 0; axis < batch_axes; ++axis)
    coordinates.push_back(places_along(node, coordinate(0), axis));
  for (int64_t i = 0; i < length.value(); ++i) coordinates.push_back(coordinate(i));
  return coordinates;
}

SymbolVar gather_nd(OnnxNode& node) {
  const int64_t batch_axes = node.integer("batch_dims", 0);
  return gather_at(node.input(0), read_coordinates(node, node.input(0), node.input(1), batch_axes));
}

ScatterElements::Mode read_reduction(OnnxNode& node) {
  using Mode = ScatterElements::Mode;
  return node.choice<Mode>("reduction", {{"none", Mode::Replace},
                                         {"add", Mode::Add},
                                         {"mul", Mode::Multiply},
                                         {"max", Mode::Max},
                                         {"min", Mode::Min}});
}

SymbolVar scatter_elements(OnnxNode& node) {
  const ScatterElements::Param param{node.integer("axis", 0), read_reduction(node)};
  return ScatterElements::make(node.input(0), node.input(1), node.input(2), param);
}

SymbolVar scatter_nd(OnnxNode& node) {
  const ScatterElements::Param param{0, read_reduction(node)};
  const SymbolVar x = node.input(0);
  const SymbolVarArray coordinates = read_coordinates(node, x, node.input(1), 0);
  const SymbolVar rows = with_trailing_axes(row_at(x, coordinates).flatten(), 1);
  const SymbolVar matrix = as_matrix(x, std::ssize(coordinates));
  const SymbolVar updates =
      reshape_to(node.input(2), {size_of_axis(rows, 0), size_of_axis(matrix, 1)});
  return opr::reshape_like(ScatterElements::make(matrix, rows, updates, param), x);
}

// Writes each sample's new entries into a cache, from that sample's own place on.
SymbolVar tensor_scatter(OnnxNode& node) {
  const int64_t axis = node.integer("axis", -2);
  const bool wraps = node.choice<bool>("mode", {{"linear", false}, {"circular", true}});
  const SymbolVar cache = node.input(0);
  SymbolVar places = places_along(node, node.input(1), axis);
  if (const SymbolVar starts = node.optional_input(2)) {
    places = places + with_trailing_axes(starts, required_rank(node, cache) - 1);
  }
  if (wraps)
    places = opr::Elemwise::make({places, size_of_axis(cache, axis)}, opr::Elemwise::Mode::Mod);
  return ScatterElements::make(cache, places, node.input(1), {axis});
}

// Before opset 11, a negative index selected nothing.
SymbolVar one_hot(OnnxNode& node) {
  const int64_t axis = node.integer("axis", -1);
  const SymbolVar count = opr::Cast::make(node.input(1), DType::Int64).reshape(TensorShape{});
  SymbolVar indices = opr::Unsqueeze::make(opr::Cast::make(node.input(0), DType::Int64),
                                           std::vector<int64_t>{axis});
  if (node.opset() >= 11) indices = opr::where(indices < 0, indices + count, indices);
  const int rank = required_rank(node, indices);
  const SymbolVar places =
      with_trailing_axes(opr::arange(count), rank - 1 - normalize_axis(axis, rank));
  const SymbolVar values = node.input(2).reshape(TensorShape{2});
  return opr::where(opr::equal(indices, places), Gather::make(values, index(node.graph(), 1)),
                    Gather::make(values, index(node.graph(), 0)));
}

SymbolVar triangle(OnnxNode& node) {
  const bool upper = node.flag("upper", true);
  const SymbolVar x = node.input(0);
  const SymbolVar given = node.optional_input(1);
  const SymbolVar k = given ? given.reshape(TensorShape{}) : index(node.graph(), 0);
  const SymbolVar diagonal = places_along(node, x, -1) - places_along(node, x, -2);
  return opr::where(upper ? diagonal >= k : diagonal <= k, x, x.make_scalar(0));
}

SymbolVar reverse_sequence(OnnxNode& node) {
  const bool time_is_second = node.flag("time_axis", false);
  const bool batch_is_second = node.flag("batch_axis", true);
  GRAFT_CHECK(time_is_second != batch_is_second, "expected different axes for time and batch");
  const SymbolVar x = node.input(0);
  GRAFT_CHECK(required_rank(node, x) >= 2, "expected an input of rank 2 or more, got ", x.type());
  const SymbolVar rows = with_trailing_axes(counting(x, 0), 1);
  const SymbolVar columns = counting(x, 1);
  const SymbolVar lengths = with_trailing_axes(node.input(1), time_is_second ? 1 : 0);
  const SymbolVar time = time_is_second ? columns : rows;
  const SymbolVar source = opr::where(time < lengths, lengths - 1 - time, time);
  return gather_at(x,
                   time_is_second ? SymbolVarArray{rows, source} : SymbolVarArray{source, columns});
}

}  // namespace

void add_indexing(ConverterTable& table) {
  table.add("GatherElements", [](OnnxNode& node) {
    return opr::GatherElements::make(node.input(0), node.input(1), node.integer("axis", 0));
  });
  table.add("GatherND", gather_nd);
  table.add("OneHot", one_hot);
  table.add("ReverseSequence", reverse_sequence);
  table.add("Scatter", scatter_elements);
  table.add("ScatterElements", scatter_elements);
  table.add("ScatterND", scatter_nd);
  table.add("TensorScatter", tensor_scatter);
  table.add("Trilu", triangle);
}

}  // namespace graft::serialization::onnx
