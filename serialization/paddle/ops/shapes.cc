// The operators that read or change a shape and move no elements.

#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/families.h"

namespace graft::serialization::paddle {
namespace {

using Axes = std::vector<int64_t>;

SymbolVar flatten(Node& node) {
  const SymbolVar x = node.input();
  const int rank = node.rank(x);
  if (rank == 0) return x.flatten();
  const int first = normalize_axis(node.integer("start_axis", 1), rank);
  const int last = normalize_axis(node.integer("stop_axis", 1), rank);
  GRAFT_CHECK(first <= last, "expected a start_axis up to the stop_axis ", last, ", got ", first);
  if (first == last) return x;
  const std::vector<Dim>& dims = x.type().shape.dims();
  const Dim count =
      Shape(std::vector<Dim>(dims.begin() + first, dims.begin() + last + 1)).nr_elements();
  const SizePart merged = count.is_known()
                              ? SizePart(count.value())
                              : opr::reduce_prod(sizes_of(x, first, last + 1), {0}, true);
  return reshape_to(x, {sizes_of(x, 0, first), merged, sizes_of(x, last + 1)});
}

// Each of `axes` stays or goes by the size that it has when the network runs.
SymbolVar squeeze_when_run(SymbolVar x, const std::set<int64_t>& axes) {
  std::vector<SizePart> parts;
  for (int axis = 0; axis < x.type().shape.rank(); ++axis) {
    const SymbolVar size = size_of_axis(x, axis);
    const SymbolVar length = opr::Cast::make(
        opr::Elemwise::make({size, size.make_scalar(1)}, opr::Elemwise::Mode::NotEqual),
        DType::Int64);
    parts.emplace_back(
        axes.contains(axis) ? opr::Slice::make(size, opr::integers(x.graph(), {0}), length) : size);
  }
  return reshape_to(x, parts);
}

// An axis whose size is not 1 stays. Where later operators depend on the rank, a listed axis of
// open size is taken to be 1, as Paddle took it when it built them; the run fails if it is not.
SymbolVar squeeze(Node& node) {
  const Axes listed = node.integers("axes");
  const SymbolVar x = node.input();
  const int rank = node.rank(x);
  if (rank == 0) return x;
  std::set<int64_t> axes;
  bool varies = false;
  for (const int64_t given : listed.empty() ? axis_range(0, rank) : listed) {
    const int axis = normalize_axis(given, rank);
    const Dim& size = x.type().shape[axis];
    if (differ(size, 1) || (!size.is_known() && listed.empty() && node.needs_rank())) continue;
    varies = varies || !size.is_known();
    axes.insert(axis);
  }
  return varies && !node.needs_rank() ? squeeze_when_run(x, axes)
                                      : without_axes(x, {axes.begin(), axes.end()});
}

// Each axis counts in the result of inserting those before it.
SymbolVar unsqueeze(Node& node) {
  const SymbolVar x = node.input();
  Axes places;
  for (int rank = node.rank(x); const int64_t given : node.integers("axes")) {
    const int axis = normalize_axis(given, ++rank);
    GRAFT_CHECK(rank <= max_rank, "expected a result of at most ", max_rank, " axes");
    for (int64_t& place : places) place += place >= axis ? 1 : 0;
    places.push_back(axis);
  }
  return opr::Unsqueeze::make(x, places);
}

}  // namespace

void add_shapes(ConverterTable& table) {
  for (const std::string version : {"", "2"}) {
    table.add("flatten" + version,
              [](Node& node) { return as_matrix(node.input(), node.integer("axis", 1)); });
    table.add("reshape" + version, [](Node& node) {
      return opr::Reshape::make(node.input(), node.list("shape"), {.zero_copies = true});
    });
    table.add("squeeze" + version, squeeze);
    table.add("unsqueeze" + version, unsqueeze);
  }
  table.add("flatten_contiguous_range", flatten);
  table.add("shape", [](Node& node) {
    return opr::Cast::make(sizes_of(node.input("Input"), 0), DType::Int32);
  });
  table.add("shape64", [](Node& node) { return sizes_of(node.input("Input"), 0); });
  table.add("size", [](Node& node) { return opr::nr_elements(node.input("Input"), DType::Int64); });
}

}  // namespace graft::serialization::paddle
