#include "graft/serialization/importing/sizes.h"

#include <algorithm>
#include <numeric>

#include "graft/opr/arithmetic.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/serialization/importing/operands.h"

namespace graft::serialization {
namespace {

// Axes [first, last) of a shape that has a rank, with bounds as `sizes_of` takes them.
Shape part_of(const Shape& shape, int64_t first, int64_t last) {
  const auto bound = [rank = int64_t{shape.rank()}](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  Shape part;
  for (int64_t axis = bound(first); axis < bound(last); ++axis) part.push_back(shape[axis]);
  return part;
}

}  // namespace

SymbolVar size_list(ComputingGraph& graph, const std::vector<SizePart>& parts) {
  SymbolVarArray lists;
  std::vector<int64_t> numbers;
  for (const SizePart& part : parts) {
    if (const auto* number = std::get_if<int64_t>(&part)) {
      numbers.push_back(*number);
    } else if (const auto value = known_value(std::get<SymbolVar>(part))) {
      for (const int64_t size : value->to_vector<int64_t>()) numbers.push_back(size);
    } else {
      if (!numbers.empty()) lists.push_back(opr::integers(graph, std::exchange(numbers, {})));
      lists.push_back(std::get<SymbolVar>(part));
    }
  }
  if (!numbers.empty() || lists.empty()) lists.push_back(opr::integers(graph, numbers));
  return lists.size() == 1 ? lists[0] : opr::Concat::make(lists, 0);
}

SymbolVar reshape_to(SymbolVar x, const std::vector<SizePart>& parts) {
  return x.reshape(size_list(x.graph(), parts));
}

SymbolVar sizes_of(SymbolVar x, int64_t first, int64_t last) {
  if (const Shape& shape = x.type().shape; shape.has_rank()) {
    if (const Shape part = part_of(shape, first, last); part.is_known()) {
      const TensorShape known = part.known();
      return opr::integers(x.graph(), {known.begin(), known.end()});
    }
  }
  if (first == 0 && last == INT64_MAX) return x.symshape();
  return opr::Slice::make(x.symshape(), {{.start = first, .end = last}});
}

SymbolVar element_at(SymbolVar list, int64_t index) {
  return opr::Gather::make(list,
                           opr::scalar(list.graph(), static_cast<double>(index), DType::Int64));
}

SymbolVar size_of_axis(SymbolVar x, int64_t axis) {
  normalize_axis(axis, x.type().shape.has_rank() ? x.type().shape.rank() : max_rank);
  return sizes_of(x, axis, axis == -1 ? INT64_MAX : axis + 1);
}

SymbolVar as_matrix(SymbolVar x, int64_t axis) {
  if (const Shape& shape = x.type().shape; shape.has_rank()) {
    GRAFT_CHECK(axis >= -shape.rank() && axis <= shape.rank(), "expected an axis from ",
                -shape.rank(), " to ", shape.rank(), " for ", shape, ", got ", axis);
    const Dim rows = part_of(shape, 0, axis).nr_elements();
    const Dim columns = part_of(shape, axis, INT64_MAX).nr_elements();
    if (rows.is_known() && columns.is_known())
      return reshape_to(x, {rows.value(), columns.value()});
    if (differ(columns, 0)) return reshape_to(x, {-1, columns.value()});
    if (differ(rows, 0)) return reshape_to(x, {rows.value(), -1});
  }
  return reshape_to(x, {opr::reduce_prod(sizes_of(x, 0, axis), {0}, true),
                        opr::reduce_prod(sizes_of(x, axis), {0}, true)});
}

std::vector<int64_t> axis_range(int64_t first, int64_t last) {
  std::vector<int64_t> axes(std::max<int64_t>(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

SymbolVar with_trailing_axes(SymbolVar x, int64_t count) {
  return count <= 0 ? x : opr::Unsqueeze::make(x, axis_range(-count, 0));
}

SymbolVar without_axes(SymbolVar x, const std::vector<int64_t>& axes) {
  if (axes.empty()) return x;
  if (const OperatorNode& source = x.owner(); source.same_type<opr::Unsqueeze>()) {
    const std::optional<HostTensorND> added = known_value(source.input(1));
    if (added && added->to_vector<int64_t>() == axes) return source.input(0);
  }
  return opr::Squeeze::make(x, axes);
}

SymbolVar repeat_axis(SymbolVar x, int axis, int rank, SymbolVar count) {
  const SymbolVar spread = opr::Unsqueeze::make(x, std::vector<int64_t>{axis});
  std::vector<SizePart> factors(rank + 1, 1);
  factors[axis] = count;
  const SymbolVar after = axis + 1 < rank ? sizes_of(x, axis + 1) : opr::integers(x.graph(), {});
  return reshape_to(spread.broadcast(size_list(x.graph(), factors)),
                    {sizes_of(x, 0, axis), size_of_axis(x, axis) * count, after});
}

}  // namespace graft::serialization
