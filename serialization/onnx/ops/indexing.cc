// The operators that select elements by their places, as compositions of Gather and Where.
#include "graft/serialization/onnx/ops/indexing.h"

#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/reshape.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

using opr::Gather;

SymbolVar index(ComputingGraph& graph, int64_t value) {
  return opr::ImmutableTensor::adopt(graph, HostTensorND::of<int64_t>({}, {value}));
}

// `x` at coordinates on its first axes, which broadcast together. Each is looked up in the list of
// its axis's places, so that a negative one counts from the back and one out of range is an error.
SymbolVar gather_at(const OnnxNode& node, SymbolVar x, const SymbolVarArray& coordinates) {
  SymbolVar offsets;
  Dim count = 1;
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    const Dim size = x.type().shape[axis];
    const SymbolVar place = Gather::make(counting(node, size), coordinates[axis]);
    offsets = offsets ? offsets * size.value() + place : place;
    count = count * size;
  }
  return Gather::make(reshape_to(x, {count.value(), sizes_of(x, std::ssize(coordinates))}),
                      offsets);
}

SymbolVar gather_nd(OnnxNode& node) {
  const int64_t batch_axes = node.integer("batch_dims", 0);
  const SymbolVar x = node.input(0);
  const SymbolVar indices = node.input(1);
  const int rank = required_rank(node, indices);
  GRAFT_CHECK(batch_axes >= 0 && batch_axes < rank, "expected fewer batch_dims than the axes of ",
              indices.type(), ", got ", batch_axes);
  const Dim length = indices.type().shape[rank - 1];
  if (!length.is_known()) node.unsupported("on a size that varies");
  const int64_t room = required_rank(node, x) - batch_axes;
  GRAFT_CHECK(length.value() >= 1 && length.value() <= room, "expected from 1 to ", room,
              " coordinates for ", x.type(), ", got ", indices.type());
  const auto coordinate = [&](int64_t i) {
    return Gather::make(indices, index(node.graph(), i), -1);
  };
  SymbolVarArray coordinates;
  for (int axis = 0; axis < batch_axes; ++axis)
    coordinates.push_back(places_along(node, coordinate(0), axis));
  for (int64_t i = 0; i < length.value(); ++i) coordinates.push_back(coordinate(i));
  return gather_at(node, x, coordinates);
}

// Before opset 11, a negative index selected nothing.
SymbolVar one_hot(OnnxNode& node) {
  const int64_t axis = node.integer("axis", -1);
  const SymbolVar depth = opr::Cast::make(node.input(1), DType::Int32);
  const auto count = static_cast<int64_t>(required_number(node, depth, "the depth"));
  SymbolVar indices = opr::Unsqueeze::make(opr::Cast::make(node.input(0), DType::Int64),
                                           std::vector<int64_t>{axis});
  if (node.opset() >= 11) indices = opr::where(indices < 0, indices + count, indices);
  const int rank = required_rank(node, indices);
  const SymbolVar places =
      with_trailing_axes(counting(node, count), rank - 1 - normalize_axis(axis, rank));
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
  const SymbolVar rows = with_trailing_axes(counting(node, x.type().shape[0]), 1);
  const SymbolVar columns = counting(node, x.type().shape[1]);
  const SymbolVar lengths = with_trailing_axes(node.input(1), time_is_second ? 1 : 0);
  const SymbolVar time = time_is_second ? columns : rows;
  const SymbolVar source = opr::where(time < lengths, lengths - 1 - time, time);
  return gather_at(node, x,
                   time_is_second ? SymbolVarArray{rows, source} : SymbolVarArray{source, columns});
}

}  // namespace

SymbolVar gather_elements(const OnnxNode& node, SymbolVar x, SymbolVar indices, int64_t axis) {
  const int rank = required_rank(node, x);
  const int chosen = normalize_axis(axis, rank);
  expect_rank(indices, rank, "the indices");
  SymbolVarArray coordinates;
  for (int i = 0; i < rank; ++i)
    coordinates.push_back(i == chosen ? indices : places_along(node, indices, i));
  return gather_at(node, x, coordinates);
}

void add_indexing(ConverterTable& table) {
  table.add("GatherElements", [](OnnxNode& node) {
    return gather_elements(node, node.input(0), node.input(1), node.integer("axis", 0));
  });
  table.add("GatherND", gather_nd);
  table.add("OneHot", one_hot);
  table.add("ReverseSequence", reverse_sequence);
  table.add("Trilu", triangle);
}

}  // namespace graft::serialization::onnx
