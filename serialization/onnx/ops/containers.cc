// Sequences and optionals.
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/guard.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/structural.h"
#include "graft/serialization/onnx/sequence.h"

namespace graft::serialization::onnx {
namespace {

ValueList only(Sequence sequence) { return {{.sequence = std::move(sequence)}}; }

const Sequence& first_sequence(Call& call) { return call.value(0).as_sequence("input 0"); }

ValueList pass_on(Call& call, OnnxNode& node) {
  GRAFT_CHECK(!call.node.inputs.empty() && !call.node.inputs[0].empty(),
              "expected input 0 at opset ", node.opset(), ", got none");
  return {call.value(0)};
}

// PyTorch stores equal weights once, such as the fresh scales of all normalizations, and spells the
// others as copies. Training must be able to part them. A matrix named "onnx::..." is no parameter
// but a folded constant, which is repeated for each call of a layer that is shared.
ValueList identity(Call& call, OnnxNode& node) {
  ValueList same = pass_on(call, node);
  const Value& value = same.front();
  const HostTensorND* stored = value.is_tensor() ? value.var.constant() : nullptr;
  if (stored == nullptr || !is_floating(stored->dtype()) || call.node.outputs.empty()) return same;
  const int rank = stored->shape().ndim;
  if (rank == 0 || (rank > 1 && call.node.outputs[0].starts_with("onnx::"))) return same;
  return {{node.weight(*stored)}};
}

ValueList get_element(Call& call, OnnxNode& /*node*/) {
  Value value = call.value(0);
  GRAFT_CHECK(!value.is_nothing(), "expected an optional with an element, got an empty one");
  const SymbolVar presence = std::exchange(value.presence, {});
  if (!presence) return {value};
  const SymbolVar count = opr::Cast::make(presence, DType::Int64);
  const SymbolVar one = count.make_scalar(1);
  return {value.transformed([&](SymbolVar part) {
    return opr::Guard::make(part, count, one, one, {"the optional's number of elements"});
  })};
}

ValueList has_element(Call& call, OnnxNode& node) {
  const Value& value = call.value(0);
  if (value.presence) return {{value.presence}};
  return {{opr::scalar(node.graph(), value.is_nothing() ? 0 : 1, DType::Bool)}};
}

ValueList construct(Call& /*call*/, OnnxNode& node) {
  const SymbolVarArray items = node.inputs();
  for (const SymbolVar item : items) {
    GRAFT_CHECK(item.dtype() == items[0].dtype(), "expected tensors of one element type, got ",
                items[0].dtype(), " and ", item.dtype());
  }
  return only({items[0].dtype(), items});
}

ValueList concatenate(Call& call, OnnxNode& node) {
  const int64_t axis = node.integer("axis");
  const bool stacks = node.flag("new_axis");
  const auto part = [&](SymbolVar item) {
    return stacks ? opr::Unsqueeze::make(item, std::vector{axis}) : item;
  };
  const Sequence& sequence = first_sequence(call);
  if (!sequence.is_packed()) {
    GRAFT_CHECK(!sequence.items.empty(), "expected tensors to join, got an empty sequence");
    SymbolVarArray parts;
    std::ranges::transform(sequence.items, std::back_inserter(parts), part);
    return {{opr::Concat::make(parts, axis)}};
  }
  const SymbolVar first = part(item_at(sequence, opr::integers(node.graph(), {0})));
  if (first.type().shape.has_rank()) return {{joined_items(sequence, first, axis, stacks)}};
  const Step append = [&](SymbolVar number, const ValueList& joined) {
    const Value inside = call.translator.local(call.value(0));
    const SymbolVar next = part(item_at(inside.as_sequence("input 0"), number + 1));
    return Iteration{{{opr::Concat::make({joined[0].var, next}, axis)}}};
  };
  return make_loop(call, length_of(sequence, node.graph()) - 1, {}, {{first}}, append);
}

// The lengths of the parts that `split` asks for: all of them, or the length of each but the last.
SymbolVar part_lengths(SymbolVar x, int64_t axis, SymbolVar split) {
  if (split.type().shape.rank() != 0) return split;
  if (const auto value = known_value(split)) {
    GRAFT_CHECK(value->to_vector<int64_t>()[0] > 0, "expected parts of a length above 0, got ",
                value->to_vector<int64_t>()[0]);
  }
  const SymbolVar total = size_of_axis(x, axis);
  const SymbolVar rest = total - total / split * split;
  const SymbolVar has_rest = opr::min(rest, 1);
  const auto repeated = [](SymbolVar length, SymbolVar count) {
    return length.broadcast(size_list(length.graph(), {count}));
  };
  return opr::Concat::make({repeated(split, total / split), repeated(rest, has_rest)}, 0);
}

ValueList split(Call& call, OnnxNode& node) {
  const int64_t axis = node.integer("axis", 0);
  const bool keeps_axis = node.flag("keepdims", true) || node.optional_input(1);
  const auto item = [&](SymbolVar part) {
    return keeps_axis ? part : opr::Squeeze::make(part, std::vector{axis});
  };
  const SymbolVar x = node.input(0);
  const SymbolVar asked = node.optional_input(1) ? opr::Cast::make(node.input(1), DType::Int64)
                                                 : opr::scalar(node.graph(), 1, DType::Int64);
  required_rank(node, asked);
  const SymbolVar lengths = part_lengths(x, axis, asked);
  expect_rank(lengths, 1, "the split");
  Sequence sequence{x.dtype()};
  if (const Dim known = lengths.type().shape[0];
      differ(known, 0) && known.value() <= longest_list) {
    for (const SymbolVar part :
         opr::Split::make(x, size_list(node.graph(), {lengths}), {axis, known.value()})) {
      sequence.items.push_back(item(part));
    }
    return only(sequence);
  }
  const SymbolVar total = size_of_axis(x, axis);
  const SymbolVar count = opr::Guard::make(size_of_axis(lengths, 0), opr::reduce_sum(lengths),
                                           total, total, {"the sum of the parts' lengths"});
  const Step cut = [&](SymbolVar number, const ValueList& carried) {
    const SymbolVar start = carried[1].var;
    const SymbolVar length = opr::Gather::make(call.translator.local(lengths), number.reshape({1}));
    const SymbolVar part = opr::Split::make(
        call.translator.local(x), size_list(node.graph(), {start, length, -1}), {axis, 3})[1];
    return Iteration{{{.sequence = with_item(carried[0].as_sequence("the parts"), item(part))},
                      {start + length}}};
  };
  const ValueList start = {{.sequence = sequence}, {opr::integers(node.graph(), {0})}};
  return {make_loop(call, count, {}, start, cut).at(0)};
}

ValueList map_over(Call& call, OnnxNode& node) {
  const Graph& body = call.subgraph("body");
  const Sequence& first = first_sequence(call);
  const ValueList inputs = call.values_from(0);
  SymbolVar count = length_of(first, node.graph());
  // Going as far as the longest makes a shorter one an error.
  for (const Value& input : inputs) {
    if (input.sequence) count = opr::max(count, length_of(*input.sequence, node.graph()));
  }
  const Step step = [&](SymbolVar number, const ValueList& carried) {
    ValueList arguments;
    for (const Value& input : inputs) {
      const Value inside = call.translator.local(input);
      arguments.push_back(inside.sequence ? Value{item_at(*inside.sequence, number)} : inside);
    }
    const ValueList outputs = call.apply(body, arguments);
    Iteration iteration;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const SymbolVar item = outputs[i].as_tensor(cat("the body's output ", i));
      iteration.carried.push_back({.sequence = with_item(carried[i].as_sequence("it"), item)});
    }
    return iteration;
  };
  return make_loop(call, count, {}, ValueList(body.outputs.size(), {.sequence = Sequence()}), step);
}

}  // namespace

void add_containers(StructuralTable& table) {
  table["Identity"] = identity;
  table["Optional"] = [](Call& call, OnnxNode& node) {
    // An empty optional takes its type from the values that it meets in a branch or a loop.
    node.ignore("type");
    return ValueList{call.value(0)};
  };
  table["OptionalGetElement"] = get_element;
  table["OptionalHasElement"] = has_element;
  table["SequenceEmpty"] = [](Call& /*call*/, OnnxNode& node) {
    return only({node.dtype("dtype", DType::Float32)});
  };
  table["SequenceConstruct"] = construct;
  table["SequenceLength"] = [](Call& call, OnnxNode& node) {
    return ValueList{{length_of(first_sequence(call), node.graph())}};
  };
  table["SequenceAt"] = [](Call& call, OnnxNode& node) {
    return ValueList{{item_at(first_sequence(call), node.input(1))}};
  };
  table["SequenceInsert"] = [](Call& call, OnnxNode& node) {
    return only(with_item(first_sequence(call), node.input(1), node.optional_input(2)));
  };
  table["SequenceErase"] = [](Call& call, OnnxNode& node) {
    const SymbolVar given = node.optional_input(1);
    return only(
        without_item(first_sequence(call), given ? given : opr::integers(node.graph(), {-1})));
  };
  table["SequenceMap"] = map_over;
  table["SplitToSequence"] = split;
  table["ConcatFromSequence"] = concatenate;
}

}  // namespace graft::serialization::onnx
