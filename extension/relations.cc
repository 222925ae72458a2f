// The types of a custom operator's outputs.
#include "graft/extension/custom_rules.h"
#include "graft/opr/io.h"

namespace graft {
namespace {

std::vector<TensorType> from_shape_relation(const CustomRules& rules, const TypeQuery& query) {
  bool can_ask = true;
  for (size_t i = 0; i < query.nr_inputs(); ++i) {
    can_ask &=
        query.shape(i).has_rank() && (rules.use(i) != Use::Value || query.tensor(i) != nullptr);
  }
  const size_t count = rules.output_dtypes.size();
  const std::vector<Shape> shapes =
      can_ask ? rules.shape_relation(query) : std::vector<Shape>(count, Shape::unknown());
  GRAFT_CHECK(shapes.size() == count, "expected a shape for each of the ", count,
              " element types that come with the shape relation, got ", shapes.size());
  std::vector<TensorType> types(count);
  for (size_t i = 0; i < count; ++i) {
    types[i] = {rules.output_dtypes[i].value_or(query.dtype(0)), shapes[i]};
  }
  return types;
}

// Symbols mean nothing outside their graph, so each becomes the input's size that it is, or
// unknown.
Shape in_terms_of(const TypeQuery& query, const SymbolVarArray& inputs, const Shape& shape) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!shape.is_known() && inputs[i].type().shape == shape) return query.shape(i);
  }
  if (!shape.has_rank()) return Shape::unknown();
  Shape result;
  for (const Dim& dim : shape.dims()) {
    Dim size = dim.is_known() ? dim : Dim();
    for (size_t i = 0; i < inputs.size() && !dim.is_known(); ++i) {
      const Shape& inner = inputs[i].type().shape;
      for (int axis = 0; inner.has_rank() && axis < inner.rank(); ++axis) {
        if (inner[axis] == dim) size = query.shape(i)[axis];
      }
    }
    result.push_back(size);
  }
  return result;
}

std::vector<TensorType> from_composition(const CustomRules& rules, const TypeQuery& query) {
  // Shared, since the composition may keep the variables that it gets.
  const auto graph = ComputingGraph::make();
  SymbolVarArray inputs;
  for (size_t i = 0; i < query.nr_inputs(); ++i) {
    const HostTensorND* value = query.tensor(i);
    inputs.push_back(value != nullptr ? opr::ImmutableTensor::adopt(*graph, *value)
                                      : opr::Host2DeviceCopy::make(*graph, query.type(i)));
  }
  std::vector<TensorType> types;
  for (const SymbolVar output : rules.composition(inputs, query)) {
    types.push_back({output.dtype(), in_terms_of(query, inputs, output.type().shape)});
  }
  return types;
}

// A composition that uses its own operator would otherwise overflow the stack.
class NestingGuard {
 public:
  NestingGuard() {
    GRAFT_CHECK(depth() < Subgraph::max_depth, "its composition never ends");
    ++depth();
  }
  ~NestingGuard() { --depth(); }
  NestingGuard(const NestingGuard&) = delete;
  NestingGuard& operator=(const NestingGuard&) = delete;

 private:
  static int& depth() {
    thread_local int count = 0;
    return count;
  }
};

}  // namespace

std::vector<TensorType> infer_custom(const CustomRules& rules, const TypeQuery& query) {
  for (size_t i = 0; i < query.nr_inputs() && !rules.input_dtypes.empty(); ++i) {
    if (rules.use(i) != Use::Data || std::ranges::count(rules.input_dtypes, query.dtype(i)) > 0)
      continue;
    fail<UnsupportedError>("expected input ", i, " to be one of ", rules.input_dtypes, ", got ",
                           query.type(i));
  }
  if (rules.type_relation) return rules.type_relation(query);
  if (rules.shape_relation) return from_shape_relation(rules, query);
  const NestingGuard guard;
  return from_composition(rules, query);
}

namespace relations {

TypeRelation same_as_input(size_t index) {
  return [index](const TypeQuery& query) {
    GRAFT_CHECK(index < query.nr_inputs(), "expected an input ", index,
                " to take the type of, got ", query.nr_inputs(), " inputs");
    return std::vector{query.type(index)};
  };
}

TypeRelation all_same() {
  return [](const TypeQuery& query) {
    TensorType type{query.common_dtype(), query.shape(0)};
    for (size_t i = 1; i < query.nr_inputs(); ++i) type.shape = merge(type.shape, query.shape(i));
    return std::vector{type};
  };
}

TypeRelation broadcast(std::optional<DType> dtype) {
  return [dtype](const TypeQuery& query) {
    TensorType type{dtype.value_or(query.common_dtype()), query.shape(0)};
    for (size_t i = 1; i < query.nr_inputs(); ++i) {
      type.shape = graft::broadcast(type.shape, query.shape(i));
    }
    return std::vector{type};
  };
}

}  // namespace relations
}  // namespace graft
