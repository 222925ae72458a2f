// The registry of operators, and adding their nodes and gradients to a graph.
#include "graft/dnn/elemwise_table.h"
#include "graft/extension/plugin.h"
#include "graft/graph/registry.h"
#include "graft/opr/grad.h"
#include "graft/python/bindings.h"
#include "graft/python/conversions.h"

namespace graft::python {
namespace {

// One thread at a time may add to a graph, and the GIL alone does not see to that: it passes to
// others while a rule that is written in Python runs.
class Building {
 public:
  explicit Building(const SymbolVarArray& vars) {
    GRAFT_CHECK(!vars.empty(), "expected at least one variable, got none");
    const unsigned long thread = PyThread_get_thread_ident();
    const auto [entry, is_new] = builders().try_emplace(&vars.front().graph(), thread);
    GRAFT_CHECK(entry->second == thread, "another thread is adding to this graph");
    if (is_new) graph_ = entry->first;
  }
  ~Building() { builders().erase(graph_); }
  Building(const Building&) = delete;
  Building& operator=(const Building&) = delete;

 private:
  static std::map<const ComputingGraph*, unsigned long>& builders() {
    static std::map<const ComputingGraph*, unsigned long> threads;
    return threads;
  }

  const ComputingGraph* graph_ = nullptr;
};

const RegisteredOperator& registered(const std::string& name) {
  const RegisteredOperator* entry = find_operator(name);
  if (entry == nullptr) fail<UnsupportedError>("there is no operator named ", quote(name));
  return *entry;
}

std::vector<AttributeSpec> specs_of(const RegisteredOperator& entry) {
  return entry.attributes ? entry.attributes() : std::vector<AttributeSpec>();
}

// Those without inputs come from the methods of `Graph`.
std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const RegisteredOperator* entry : registered_operators()) {
    if (!entry->signature.arguments.empty()) names.emplace_back(entry->signature.name);
  }
  return names;
}

std::string_view annotation_of(const AttributeValue& value) {
  constexpr std::array<std::string_view, std::variant_size_v<AttributeValue>> names = {
      "bool",          "int",       "float",  "str", "Sequence[int]", "Sequence[float]",
      "Sequence[str]", "ArrayLike", "Network"};
  return names[value.index()];
}

nb::tuple describe_operator(const std::string& name) {
  const RegisteredOperator& entry = registered(name);
  nb::list attributes;
  for (const auto& [attribute, choices, is_required] : specs_of(entry)) {
    attributes.append(nb::make_tuple(attribute.name, std::string(annotation_of(attribute.value)),
                                     from_attribute_value(attribute.value), choices, is_required));
  }
  return nb::make_tuple(std::string(entry.signature.arguments),
                        std::string(entry.signature.description), attributes);
}

Attributes attributes_for(const RegisteredOperator& entry, nb::handle given) {
  Attributes defaults;
  for (AttributeSpec& spec : specs_of(entry)) defaults.push_back(std::move(spec.attribute));
  Attributes attributes;
  for (const auto [key, value] : dict_of(given)) {
    const auto name = from_python<std::string>(key);
    try {
      attributes.push_back({name, with_python([&] {
                              return to_attribute_value(value, find_attribute(defaults, name));
                            })});
    } catch (Error& error) {
      error.add_context(cat("the attribute ", quote(name)));
      throw;
    }
  }
  return attributes;
}

nb::object create_operator(const std::string& name, nb::handle attributes) {
  const RegisteredOperator& entry = registered(name);
  try {
    return make_handle("Operator", entry.create(attributes_for(entry, attributes)));
  } catch (Error& error) {
    error.add_context(printable(name));
    throw;
  }
}

nb::dict elementwise_arities() {
  nb::dict arities;
  for (size_t mode = 0; mode < dnn::Elemwise::nr_modes; ++mode) {
    const dnn::ElemwiseInfo& function = dnn::info(static_cast<dnn::Elemwise::Mode>(mode));
    arities[to_python(std::string(function.name))] = function.arity;
  }
  return arities;
}

}  // namespace

void bind_operators(Module& module) {
  module.def("operator_names", operator_names);
  module.def("describe_operator", describe_operator);
  module.def("elementwise_arities", elementwise_arities);
  module.def("create_operator", create_operator);
  module.def("reads_value", [](nb::handle op, size_t input) {
    return unwrap<Operator>(op, "Operator")->use(input) == Use::Value;
  });
  module.def("insert", [](nb::handle op, const SymbolVarArray& inputs, std::string name) {
    const Building building(inputs);
    return insert_node(unwrap<Operator>(op, "Operator"), inputs, std::move(name)).outputs();
  });
  module.def("grad", [](const SymbolVarArray& outputs, const SymbolVarArray& seeds,
                        const SymbolVarArray& wrts) {
    const Building building(outputs);
    return seeds.empty() && outputs.size() == 1 ? grad(outputs[0], wrts)
                                                : grad(outputs, seeds, wrts);
  });
  module.def("load_plugin", load_plugin);
}

}  // namespace graft::python
