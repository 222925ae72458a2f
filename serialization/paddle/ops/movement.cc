// The operators that rearrange, repeat, join or cut.
#include <algorithm>

#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/io.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/families.h"

namespace graft::serialization::paddle {
namespace {

using opr::Slice;
using Axes = std::vector<int64_t>;

// Before Paddle 2.5 a scalar was a list of one, and could be joined to others.
SymbolVar concat(Node& node) {
  SymbolVarArray parts = node.inputs();
  for (SymbolVar& part : parts) {
    if (part.type().shape == Shape{}) part = part.flatten();
  }
  return opr::Concat::make(parts, node.integer("axis", 0));
}

SymbolVar stack(Node& node) {
  const int64_t axis = node.integer("axis", 0);
  SymbolVarArray parts;
  for (const SymbolVar part : node.inputs())
    parts.push_back(opr::Unsqueeze::make(part, Axes{axis}));
  return opr::Concat::make(parts, axis);
}

void split(Node& node) {
  const SymbolVar sections = node.list("sections");
  const opr::Split::Param param{node.integer("axis", 0),
                                static_cast<int64_t>(node.nr_outputs("Out"))};
  const SymbolVarArray parts =
      opr::Split::make(node.input(), is_absent(sections) ? SymbolVar() : sections, param);
  GRAFT_CHECK(
      !is_absent(sections) || !differ(parts.front().type().shape, parts.back().type().shape),
      "expected an axis that divides into ", param.count, " equal parts, got ",
      node.input().type().shape);
  node.set("Out", parts);
}

void unstack(Node& node, std::string_view slot) {
  const int64_t axis = node.integer("axis", 0);
  SymbolVarArray parts = opr::Split::make(node.input(), axis, Axes(node.nr_outputs(slot), 1));
  for (SymbolVar& part : parts) part = opr::Squeeze::make(part, Axes{axis});
  node.set(slot, parts);
}

// Paddle 2 stores x[-1] as the range from -1 to 0, and x[::-1] with an end of -1.
SymbolVar slice(Node& node) {
  ComputingGraph& graph = node.graph();
  const Axes axes = node.integers("axes");
  const Axes dropped = node.integers("decrease_axis");
  const SymbolVar starts = node.list("starts");
  const SymbolVar steps = node.has("strides") ? node.list("strides") : SymbolVar();
  SymbolVar ends = node.list("ends");
  const auto end_at = [&](int64_t end, SymbolVar bounds, SymbolVar among) {
    const SymbolVar applies =
        opr::Elemwise::make({opr::equal(bounds, -1), among}, opr::Elemwise::Mode::And);
    ends = size_list(graph, {opr::where(applies, opr::integers(graph, {end}), ends)});
  };
  if (node.type() == "strided_slice" && steps) end_at(INT64_MIN, ends, steps < 0);
  if (!dropped.empty()) {
    Axes is_dropped;
    for (const int64_t axis : axes) is_dropped.push_back(std::ranges::count(dropped, axis));
    const SymbolVar marks = opr::integers(graph, is_dropped);
    end_at(INT64_MAX, starts, (steps ? marks * steps : marks) > 0);
  }
  return without_axes(
      Slice::make(node.input("Input"), starts, ends, opr::integers(graph, axes), steps), dropped);
}

SymbolVar flip(Node& node) {
  std::vector<Slice::Range> ranges;
  for (const int64_t axis : node.integers("axis")) ranges.push_back({axis, -1, INT64_MIN, -1});
  return Slice::make(node.input(), ranges);
}

SymbolVar roll(Node& node) {
  const Axes axes = node.integers("axis");
  const SymbolVar shifts = node.list("shifts");
  SymbolVar y = axes.empty() ? node.input().flatten() : node.input();
  for (int64_t i = 0; const int64_t axis : axes.empty() ? Axes{0} : axes) {
    const SymbolVar size = size_of_axis(y, axis);
    const SymbolVar shift = Slice::make(shifts, {{.start = i, .end = i + 1}});
    const SymbolVar moved =
        opr::Elemwise::make({shift, opr::max(size, 1)}, opr::Elemwise::Mode::Mod);
    const SymbolVarArray parts =
        opr::Split::make(y, size_list(node.graph(), {size - moved, moved}), {axis, 2});
    y = opr::Concat::make({parts[1], parts[0]}, axis);
    ++i;
  }
  return opr::reshape_like(y, node.input());
}

SymbolVar tile(Node& node) {
  const SymbolVar counts = node.list("repeat_times");
  if (!counts.type().shape.is_known()) node.unsupported("with a number of repeats that varies");
  const int64_t listed = counts.type().shape[0].value();
  GRAFT_CHECK(listed <= max_rank, "expected at most ", max_rank, " repeats, got ", listed);
  SymbolVar x = node.input();
  if (listed > node.rank(x)) x = opr::Unsqueeze::make(x, axis_range(0, listed - node.rank(x)));
  const int rank = node.rank(x);
  for (int64_t i = 0; i < listed; ++i) {
    const SymbolVar count = Slice::make(counts, {{.start = i, .end = i + 1}});
    const auto known = known_value(count);
    if (!known || known->to_vector<int64_t>()[0] != 1)
      x = repeat_axis(x, static_cast<int>(rank - listed + i), rank, count);
  }
  return x;
}

// A size of -1 keeps the axis, which is what 1 does in broadcasting.
SymbolVar expand(Node& node) {
  const SymbolVar shape = node.list("shape");
  return node.input().broadcast(size_list(node.graph(), {opr::abs(shape)}));
}

SymbolVar expand_as(Node& node) {
  const SymbolVar like = node.optional_input("Y");
  return like ? opr::broadcast_like(node.input(), like)
              : node.input().broadcast(node.list("target_shape"));
}

void meshgrid(Node& node) {
  SymbolVarArray grids = node.inputs();
  std::vector<SizePart> sizes;
  for (SymbolVar& grid : grids) sizes.emplace_back(sizes_of(grid = grid.flatten(), 0));
  const SymbolVar shape = size_list(node.graph(), sizes);
  for (int64_t after = std::ssize(grids); SymbolVar& grid : grids)
    grid = with_trailing_axes(grid, --after).broadcast(shape);
  node.set("Out", grids);
}

}  // namespace

void add_movement(ConverterTable& table) {
  table.add("concat", concat);
  table.add("expand_as_v2", expand_as);
  table.add("expand_v2", expand);
  table.add("flip", flip);
  table.add("roll", roll);
  table.add("slice", slice);
  table.add("stack", stack, "Y");
  table.add("strided_slice", slice);
  table.add("tile", tile);
  for (const char* type : {"transpose", "transpose2"}) {
    table.add(type,
              [](Node& node) { return opr::Transpose::make(node.input(), node.integers("axis")); });
  }
  table.entries["meshgrid"] = meshgrid;
  table.entries["split"] = split;
  table.entries["unbind"] = [](Node& node) { unstack(node, "Out"); };
  table.entries["unstack"] = [](Node& node) { unstack(node, "Y"); };
}

}  // namespace graft::serialization::paddle
