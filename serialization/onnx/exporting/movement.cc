// The operators that move, pick or count elements.

#include "graft/opr/alias.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/concat.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/guard.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/scatter.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/onnx/exporting/rules.h"

namespace graft::serialization::exporting {
namespace {

// ONNX's operator of the same meaning, whose inputs after the first are lists.
Rule with_lists(const std::string& type) {
  return [type](const OperatorNode& node) {
    SymbolVarArray inputs = node.inputs();
    std::transform(inputs.begin() + 1, inputs.end(), inputs.begin() + 1, as_list);
    return spell_as(node, {type}, inputs);
  };
}

// To ONNX, an empty list of axes is none, and then Squeeze and Slice do something else.
Rule unless_list_is_empty(const Rule& rule) {
  return [rule](const OperatorNode& node) -> SymbolVarArray {
    const SymbolVar list = optional_input(node, 1);
    return list && is_absent(list) ? SymbolVarArray{node.input(0)} : rule(node);
  };
}

SymbolVarArray reshape(const OperatorNode& node) {
  const SymbolVar shape = as_list(node.input(1));
  const Values& sizes = shape->facts().values;
  const bool has_no_zero =
      sizes && std::ranges::all_of(*sizes, [](const Dim& size) { return differ(size, 0); });
  Spelling spelling{"Reshape"};
  if (!param_of<opr::Reshape>(node).zero_copies && !has_no_zero) {
    spelling.attributes = {{"allowzero", true}};
  }
  return spell_as(node, std::move(spelling), {node.input(0), shape});
}

SymbolVar split_sizes(const OperatorNode& node) {
  const auto [axis, count] = param_of<opr::Split>(node);
  std::vector<int64_t> known;
  for (const SymbolVar part : node.outputs()) {
    const Shape& shape = part.type().shape;
    const Dim size = shape.has_rank() ? shape[normalize_axis(axis, shape.rank())] : Dim();
    if (size.is_known()) known.push_back(size.value());
  }
  if (std::ssize(known) == count) return opr::integers(*node.owner_graph(), known);
  const SymbolVar whole = size_of_axis(node.input(0), axis);
  if (const SymbolVar given = as_list(optional_input(node, 1))) {
    return opr::where(given < 0, whole - opr::reduce_sum(given) - 1, given);
  }
  const SymbolVar part = (whole + (count - 1)) / count;
  return opr::min(opr::max(whole - opr::integers(whole.graph(), axis_range(0, count)) * part, 0),
                  part);
}

// The pads of every axis, or null if the axes are not known. ONNX Runtime's optimizer overlooks a
// list of axes when it moves a transpose past the node.
SymbolVar pads_of_all_axes(SymbolVar x, SymbolVar pads, SymbolVar axes) {
  const std::optional<HostTensorND> known = known_value(axes);
  if (!known || !x.type().shape.has_rank()) return {};
  const int rank = rank_of(x);
  const std::vector<int64_t> listed = known->to_vector<int64_t>();
  std::vector<int64_t> places(2 * static_cast<size_t>(rank), 2 * std::ssize(listed));
  for (int64_t i = 0; i < std::ssize(listed); ++i) {
    const int axis = normalize_axis(listed[i], rank);
    places[axis] = i;
    places[rank + axis] = std::ssize(listed) + i;
  }
  return opr::Gather::make(size_list(x.graph(), {as_list(pads), 0}),
                           opr::integers(x.graph(), places));
}

SymbolVarArray pad(const OperatorNode& node) {
  using Mode = opr::Pad::Mode;
  const Mode mode = param_of<opr::Pad>(node).mode;
  constexpr const char* names[] = {"constant", "reflect", "edge", "wrap"};
  const SymbolVar axes = optional_input(node, 3);
  if (axes && is_absent(axes)) return {node.input(0)};
  if (const SymbolVar all =
          axes ? pads_of_all_axes(node.input(0), node.input(1), axes) : SymbolVar()) {
    return {opr::Pad::make(node.input(0), all, node.input(2), {}, {mode})};
  }
  return spell_as(
      node,
      {"Pad", {{"mode", std::string(names[static_cast<int>(mode)])}}, mode == Mode::Wrap ? 19 : 0},
      {node.input(0), as_list(node.input(1)),
       mode == Mode::Constant ? as_scalar(node.input(2)) : SymbolVar(), as_list(axes)});
}

SymbolVarArray scatter(const OperatorNode& node) {
  const auto [axis, mode] = param_of<opr::ScatterElements>(node);
  if (mode != dnn::ScatterMode::Replace && node.input(0).dtype() == DType::Float16) {
    return computed_in(node, DType::Float16, DType::Float32);
  }
  constexpr const char* names[] = {"none", "add", "mul", "max", "min"};
  return spell_as(
      node,
      {"ScatterElements",
       {{"axis", axis}, {"reduction", std::string(names[static_cast<int>(mode)])}}},
      {node.input(0), opr::broadcast_like(node.input(1), node.input(2)), node.input(2)});
}

SymbolVarArray range(const OperatorNode& node) {
  const DType dtype = node.output().dtype();
  if (dtype == DType::Float16) return computed_in(node, dtype, DType::Float32);
  if (dtype == DType::Uint64) return computed_in(node, dtype, DType::Int64);
  if (SymbolVarArray wider = on_wider_integers(node, dtype); !wider.empty()) return wider;
  return spell_as(node, {"Range"},
                  {as_scalar(node.input(0)), as_scalar(node.input(1)), as_scalar(node.input(2))});
}

template <class Op>
SymbolVarArray along_axis(const OperatorNode& node) {
  return spell_as(node, {std::string(Op::signature.name), {{"axis", param_of<Op>(node).axis}}},
                  node.inputs());
}

}  // namespace

void add_movement(RuleTable& table) {
  table.add<opr::GetVarShape>(with_lists("Shape"));
  table.add<opr::Reshape>(reshape);
  table.add<opr::Squeeze>(unless_list_is_empty(with_lists("Squeeze")));
  table.add<opr::Unsqueeze>(unless_list_is_empty(with_lists("Unsqueeze")));
  table.add<opr::Slice>(unless_list_is_empty(with_lists("Slice")));
  table.add<opr::Broadcast>(with_lists("Expand"));
  table.add<opr::Transpose>([](const OperatorNode& node) -> SymbolVarArray {
    const std::vector<int64_t>& order = param_of<opr::Transpose>(node).order;
    if (std::ranges::is_sorted(order)) return {node.input(0)};
    return spell_as(node, {"Transpose", {{"perm", order}}}, node.inputs());
  });
  table.add<opr::Concat>(along_axis<opr::Concat>);
  table.add<opr::Split>([](const OperatorNode& node) {
    return spell_as(node, {"Split", {{"axis", param_of<opr::Split>(node).axis}}},
                    {node.input(0), split_sizes(node)});
  });
  table.add<opr::Pad>(pad);
  table.add<opr::Gather>(along_axis<opr::Gather>);
  table.add<opr::GatherElements>(along_axis<opr::GatherElements>);
  table.add<opr::ScatterElements>(scatter);
  table.add<opr::Range>(range);
  const Rule unchanged = [](const OperatorNode& node) { return SymbolVarArray{node.input(0)}; };
  table.add<opr::Alias>(unchanged);
  // ONNX has no assertions.
  table.add<opr::Guard>(unchanged);
}

}  // namespace graft::serialization::exporting
