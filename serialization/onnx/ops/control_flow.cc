// If, Loop and Scan.
#include "graft/dnn/locks.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/guard.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/structural.h"

namespace graft::serialization::onnx {
namespace {

using Integers = std::vector<int64_t>;

ValueList convert_if(Call& call, OnnxNode& node) {
  const Graph& then_branch = call.subgraph("then_branch");
  const Graph& else_branch = call.subgraph("else_branch");
  const SymbolVar condition = node.input(0);
  if (known_value(condition)) {
    const bool holds = required_number(node, condition, "the condition") != 0;
    return call.apply(holds ? then_branch : else_branch, {});
  }
  return make_branch(
      call, condition, [&] { return call.apply(then_branch, {}); },
      [&] { return call.apply(else_branch, {}); });
}

// A body's outputs from `first` on: the carried values, and then those to collect.
Iteration iteration_of(const ValueList& outputs, size_t first, size_t nr_carried) {
  GRAFT_CHECK(outputs.size() >= first + nr_carried, "expected a body with at least ",
              first + nr_carried, " outputs, got ", outputs.size());
  Iteration iteration;
  for (size_t i = first; i < outputs.size(); ++i) {
    if (i < first + nr_carried) {
      iteration.carried.push_back(outputs[i]);
    } else {
      iteration.collected.push_back(outputs[i].as_tensor(cat("the body's output ", i)));
    }
  }
  return iteration;
}

ValueList convert_loop(Call& call, OnnxNode& node) {
  const Graph& body = call.subgraph("body");
  SymbolVar count = node.optional_input(0);
  const SymbolVar condition = node.optional_input(1);
  GRAFT_CHECK(count || condition, "expected a trip count or a condition, got a loop without end");
  if (!count) count = opr::integers(node.graph(), {INT64_MAX});
  const Step step = [&](SymbolVar number, const ValueList& carried) {
    ValueList inputs = {{number}, {opr::scalar(number.graph(), 1, DType::Bool)}};
    // Some exporters declare these two as lists of one element.
    for (size_t i = 0; i < 2 && i < body.inputs.size(); ++i) {
      const Shape& declared = body.inputs[i].shape;
      if (declared.has_rank() && declared.rank() == 1) inputs[i].var = inputs[i].var.reshape({1});
    }
    inputs.insert(inputs.end(), carried.begin(), carried.end());
    const ValueList outputs = call.apply(body, inputs);
    Iteration iteration = iteration_of(outputs, 1, carried.size());
    if (condition) iteration.goes_on = outputs[0].as_tensor("the body's condition");
    return iteration;
  };
  return make_loop(call, count, condition, call.values_from(2), step);
}

// One entry for each of `count` scanned tensors, 0 by default.
Integers per_tensor(OnnxNode& node, std::string_view name, size_t count) {
  const Integers values = node.has(name) ? node.integers(name) : Integers(count);
  GRAFT_CHECK(values.size() == count, "expected ", count, " values as ", quote(name), ", got ",
              values.size());
  return values;
}

Integers directions(OnnxNode& node, std::string_view name, size_t count) {
  const Integers values = per_tensor(node, name, count);
  if (std::ranges::any_of(values, [](int64_t value) { return value != 0 && value != 1; })) {
    node.refuse(name);
  }
  return values;
}

// `x`, once it is sure to have `length` along `axis`.
SymbolVar of_length(SymbolVar x, int64_t axis, SymbolVar length) {
  if (size_of_axis(x, axis) == length) return x;
  return opr::Guard::make(x, size_of_axis(x, axis), length, length, {"each scanned length"});
}

// `inputs` are the states and then the tensors to scan, one for each of `axes`.
ValueList scan(Call& call, const SymbolVarArray& inputs, const Integers& axes,
               const Integers& is_reversed) {
  const size_t nr_states = inputs.size() - axes.size();
  const SymbolVar length = size_of_axis(inputs[nr_states], axes[0]);
  ValueList states;
  SymbolVarArray scanned;
  for (const SymbolVar input : inputs) {
    if (states.size() < nr_states) {
      states.push_back({input});
    } else {
      scanned.push_back(of_length(input, axes[scanned.size()], length));
    }
  }
  return make_loop(call, length, {}, states, [&](SymbolVar number, ValueList values) {
    for (size_t i = 0; i < scanned.size(); ++i) {
      const SymbolVar place = is_reversed[i] != 0 ? -1 - number : number;
      values.push_back({opr::Gather::make(call.translator.local(scanned[i]), place, axes[i])});
    }
    return iteration_of(call.apply(call.subgraph("body"), values), 0, nr_states);
  });
}

// At opset 8 everything has a batch axis first, and each row may have a length of its own.
ValueList scan_batches(Call& call, OnnxNode& node, const SymbolVarArray& inputs,
                       size_t nr_scanned) {
  const Integers is_reversed = directions(node, "directions", nr_scanned);
  const SymbolVar lengths = node.optional_input(0);
  const size_t nr_states = inputs.size() - nr_scanned;
  const SymbolVar batch = size_of_axis(inputs.back(), 0);
  return make_loop(call, batch, {}, {}, [&](SymbolVar number, const ValueList& /*carried*/) {
    const auto row_of = [&](SymbolVar x) {
      x = of_length(call.translator.local(x), 0, call.translator.local(batch));
      return opr::Gather::make(x, number);
    };
    SymbolVarArray rows;
    std::ranges::transform(inputs, std::back_inserter(rows), row_of);
    const SymbolVar longest = size_of_axis(rows.back(), 0);
    const SymbolVar length = lengths ? row_of(lengths).reshape({1}) : longest;
    for (size_t i = nr_states; i < rows.size() && lengths; ++i) {
      rows[i] = opr::Split::make(rows[i], size_list(node.graph(), {length, -1}), {0, 2})[0];
    }
    Iteration iteration = iteration_of(scan(call, rows, Integers(nr_scanned), is_reversed), 0, 0);
    for (size_t i = nr_states; i < iteration.collected.size() && lengths; ++i) {
      const SymbolVar pads = size_list(node.graph(), {0, longest - length});
      iteration.collected[i] =
          opr::Pad::make(iteration.collected[i], pads, {}, opr::integers(node.graph(), {0}));
    }
    return iteration;
  });
}

SymbolVar with_first_axis_at(const OnnxNode& node, SymbolVar x, int64_t axis) {
  if (axis == 0) return x;
  const int rank = required_rank(node, x);
  Integers order = axis_range(1, rank);
  order.insert(order.begin() + normalize_axis(axis, rank), 0);
  return opr::Transpose::make(x, order);
}

ValueList convert_scan(Call& call, OnnxNode& node) {
  const bool has_batches = node.opset() < 9;
  const int64_t nr_scanned = node.integer("num_scan_inputs");
  SymbolVarArray inputs;
  for (size_t i = has_batches ? 1 : 0; i < call.inputs.size(); ++i) inputs.push_back(node.input(i));
  GRAFT_CHECK(nr_scanned >= 1 && nr_scanned <= std::ssize(inputs), "expected from 1 to ",
              inputs.size(), " as 'num_scan_inputs', got ", nr_scanned);
  if (has_batches) return scan_batches(call, node, inputs, nr_scanned);

  const size_t nr_states = inputs.size() - nr_scanned;
  const size_t nr_collected = std::max(call.subgraph("body").outputs.size(), nr_states) - nr_states;
  const Integers axes = per_tensor(node, "scan_output_axes", nr_collected);
  const Integers is_reversed = directions(node, "scan_output_directions", nr_collected);
  ValueList outputs = scan(call, inputs, per_tensor(node, "scan_input_axes", nr_scanned),
                           directions(node, "scan_input_directions", nr_scanned));
  for (size_t i = 0; nr_states + i < outputs.size(); ++i) {
    SymbolVar& stack = outputs[nr_states + i].var;
    if (is_reversed[i] != 0) stack = opr::Slice::make(stack, {{0, -1, INT64_MIN, -1}});
    stack = with_first_axis_at(node, stack, axes[i]);
  }
  return outputs;
}

}  // namespace

void add_branches_and_loops(StructuralTable& table) {
  table.insert({{"If", convert_if}, {"Loop", convert_loop}, {"Scan", convert_scan}});
}

const StructuralTable& structural_converters() {
  const dnn::ForkBarrier barrier;
  static const StructuralTable table = [] {
    StructuralTable all;
    add_branches_and_loops(all);
    add_containers(all);
    return all;
  }();
  return table;
}

}  // namespace graft::serialization::onnx
