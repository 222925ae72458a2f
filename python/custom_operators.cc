// Operators whose rules are Python functions. python/graft/_definition.py is the other half.
#include <cstring>

#include "graft/dnn/float_mode.h"
#include "graft/extension/custom_operator.h"
#include "graft/graph/registration.h"
#include "graft/python/bindings.h"
#include "graft/python/conversions.h"
#include "graft/python/returned_variable.h"

namespace graft::python {
namespace {

void store_result(const KernelCall& kernel, size_t index, const HostTensorND& result,
                  bool is_dynamic) {
  if (is_dynamic) kernel.resize_output(index, result.shape());
  const TensorView output = kernel.output_view(index);
  GRAFT_CHECK(result.layout() == output.layout, "expected its function to return ", output.layout,
              " for output ", index, ", as its relation says, got ", result.layout());
  if (!result.empty()) std::memcpy(output.data, result.raw_ptr(), result.bytes());
}

void run_numpy_kernel(nb::handle function, const KernelCall& kernel, bool is_dynamic) {
  // The function, or a traceback, may keep its arguments for longer than the arena lasts.
  std::vector<HostTensorND> copies;
  for (size_t i = 0; i < kernel.nr_inputs(); ++i) {
    const TensorView view = kernel.input_view(i);
    HostTensorND& copy = copies.emplace_back(view.layout, view.layout.dtype);
    if (!copy.empty()) std::memcpy(copy.raw_ptr(), view.data, copy.bytes());
  }
  // NumPy does not expect denormals to be flushed.
  const dnn::PlainFloatMode float_mode;
  with_python([&] {
    nb::list arrays;
    for (const HostTensorND& copy : copies) arrays.append(from_tensor(copy, Access::Writable));
    const auto results =
        from_python<std::vector<HostTensorND>>(call(function, arrays, kernel.attributes()));
    GRAFT_CHECK(results.size() == kernel.nr_outputs(), "expected its function to return ",
                kernel.nr_outputs(), " arrays, as its relation says, got ", results.size());
    for (size_t i = 0; i < results.size(); ++i) store_result(kernel, i, results[i], is_dynamic);
  });
}

void set_kernel(OperatorDefinition& definition, const Reference& relation, const Reference& compute,
                const std::vector<Use>& uses, bool is_dynamic) {
  definition.type_relation([relation, uses](const TypeQuery& query) {
    std::vector<TensorType> types(query.nr_inputs());
    std::vector<std::optional<HostTensorND>> values(types.size());
    for (size_t i = 0; i < types.size(); ++i) {
      types[i] = query.type(i);
      const bool is_read = uses[std::min(i, uses.size() - 1)] == Use::Value;
      if (is_read && query.tensor(i) != nullptr) values[i] = query.tensor(i)->clone();
    }
    return with_python([&] {
      return from_python<std::vector<TensorType>>(
          call(relation.get(), types, values, query.attributes()));
    });
  });
  const auto kernel = [compute, is_dynamic](const KernelCall& call) {
    run_numpy_kernel(compute.get(), call, is_dynamic);
  };
  is_dynamic ? definition.dynamic_kernel(kernel) : definition.kernel(kernel);
}

void set_composition(OperatorDefinition& definition, const Reference& compose) {
  definition.composition([compose](const SymbolVarArray& inputs, const AttributeReader& node) {
    return with_python([&] {
      SymbolVarArray outputs;
      for (const nb::handle result : items_of(call(compose.get(), inputs, node.attributes()))) {
        outputs.push_back(returned_variable(result, inputs.at(0).graph()));
      }
      return outputs;
    });
  });
}

void set_gradient(OperatorDefinition& definition, const Reference& rule) {
  definition.gradient([rule](const GradientQuery& query) {
    const SymbolVarArray seeds(query.output_grads.begin(), query.output_grads.end());
    return with_python([&] {
      return returned_variable(call(rule.get(), &query.node, seeds, query.wrt),
                               *query.node.owner_graph());
    });
  });
}

// `parts` is a `_definition.Parts`.
void define_operator(nb::handle parts) {
  const auto name = from_python<std::string>(parts.attr("name"));
  OperatorDefinition definition(name);
  definition.description(from_python<std::string>(parts.attr("description")))
      .version(from_python<int>(parts.attr("version")))
      .fusion_kind(static_cast<Traits::Kind>(from_python<int>(parts.attr("kind"))));
  const auto read = from_python<std::vector<std::string>>(parts.attr("value_arguments"));
  std::vector<Use> uses;
  for (const auto& argument : from_python<std::vector<std::string>>(parts.attr("arguments"))) {
    uses.push_back(std::ranges::count(read, argument) > 0 ? Use::Value : Use::Data);
    definition.argument(argument, uses.back());
  }
  const auto required = from_python<std::vector<std::string>>(parts.attr("required"));
  const auto examples = from_python<Attributes>(parts.attr("examples"));
  for (const auto [key, fallback] : dict_of(parts.attr("attributes"))) {
    const auto attribute = from_python<std::string>(key);
    AttributeValue value = to_attribute_value(fallback, find_attribute(examples, attribute));
    std::ranges::count(required, attribute) > 0
        ? definition.required_attribute(attribute, std::move(value))
        : definition.attribute(attribute, std::move(value));
  }
  const auto onnx_node = from_python<std::vector<std::string>>(parts.attr("onnx_node"));
  if (!onnx_node.empty()) definition.onnx_node(onnx_node.at(0), onnx_node.at(1));
  if (from_python<bool>(parts.attr("stateful"))) definition.stateful();
  if (from_python<bool>(parts.attr("commutative"))) definition.commutative();

  const auto function = [&](const char* field) {
    const nb::object value = parts.attr(field);
    return value.is_none() ? nullptr : share(value);
  };
  if (const Reference compute = function("compute")) {
    set_kernel(definition, function("relation"), compute, uses,
               from_python<bool>(parts.attr("dynamic")));
  }
  if (const Reference compose = function("composition")) set_composition(definition, compose);
  if (const Reference rule = function("gradient")) set_gradient(definition, rule);
  register_again(cat("the operator ", quote(name)), [&] { definition.define(); });
}

}  // namespace

void bind_custom_operators(Module& module) { module.def("define_operator", define_operator); }

}  // namespace graft::python
