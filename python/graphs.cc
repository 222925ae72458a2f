// Sizes, graphs, variables, nodes and networks.
#include "graft/graph/text_form.h"
#include "graft/model/formats.h"
#include "graft/model/interface.h"
#include "graft/opr/io.h"
#include "graft/python/bindings.h"
#include "graft/python/keywords.h"

namespace graft::python {
namespace {

using GraphPointer = std::shared_ptr<ComputingGraph>;
using Names = std::vector<std::string>;

void bind_types(Module& module) {
  module.def("dtype", [](DType dtype) { return dtype; });
  module.def("dim_text", [](Dim dim) { return dim.to_string(); });
  module.def("dims_equal", [](Dim a, Dim b) { return a == b; });
  module.def("dim_hash", [](Dim dim) { return dim.hash(); });
  module.def("dim_add", [](Dim a, Dim b) { return a + b; });
  module.def("dim_sub", [](Dim a, Dim b) { return a - b; });
  module.def("dim_mul", [](Dim a, Dim b) { return a * b; });
  module.def("dim_div", [](Dim a, Dim b) { return a / b; });
}

void bind_sources(Module& module) {
  module.def("new_graph", [] { return make_handle("Graph", ComputingGraph::make()); });
  module.def("add_input", [](const GraphPointer& graph, const TensorType& type, std::string name) {
    return opr::Host2DeviceCopy::make(*graph, type, std::move(name));
  });
  module.def("add_constant",
             [](const GraphPointer& graph, const HostTensorND& value, std::string name) {
               return opr::ImmutableTensor::make(*graph, value, std::move(name));
             });
  module.def("add_parameter",
             [](const GraphPointer& graph, const HostTensorND& value, std::string name) {
               return opr::SharedDeviceTensor::make(*graph, value, std::move(name));
             });
}

nb::object value_of(SymbolVar var) {
  const Source* source = var.owner().op().source();
  if (source == nullptr || source->weight == nullptr) return nb::none();
  const HostTensorND& value = source->weight->value();
  return to_python(source->kind == Source::Kind::Parameter ? value.clone() : value);
}

void assign_parameter(SymbolVar var, nb::handle value) {
  const Source* source = var.owner().op().source();
  GRAFT_CHECK(source != nullptr && source->kind == Source::Kind::Parameter,
              "expected a parameter to assign to, got ", var.owner());
  source->weight->assign(to_tensor(value, var.dtype()));
}

void bind_variables(Module& module) {
  module.def("address", [](const nb::capsule& handle) {
    return reinterpret_cast<uintptr_t>(held_by(handle, handle.name()).get());
  });
  module.def("var_name", [](SymbolVar var) { return var.name(); });
  module.def("rename", [](SymbolVar var, const std::string& name) { var.rename(name); });
  module.def("var_dtype", [](SymbolVar var) { return var.dtype(); });
  module.def("var_shape", [](SymbolVar var) { return var.type().shape; });
  module.def("var_node", [](SymbolVar var) { return to_python(&var.owner()); });
  module.def("var_graph", [](SymbolVar var) { return share(var.graph()); });
  module.def("var_value", value_of);
  module.def("assign", assign_parameter);
}

void bind_nodes(Module& module) {
  using Node = const OperatorNode*;
  module.def("node_id", [](Node node) { return node->id(); });
  module.def("node_name", [](Node node) { return node->name(); });
  module.def("node_operator", [](Node node) { return std::string(node->type_name()); });
  module.def("node_title", [](Node node) { return node->op().title(); });
  module.def("node_text", [](Node node) { return node->to_string(); });
  module.def("node_inputs", [](Node node) { return node->inputs(); });
  module.def("node_outputs", [](Node node) { return node->outputs(); });
  module.def("node_attributes", [](Node node) { return node->op().attributes(); });
}

// The variables past the last name are computed only for their effect.
nb::object new_network(const SymbolVarArray& vars, const Names& names,
                       const std::optional<SymbolVarArray>& inputs,
                       const std::map<std::string, std::string>& metadata) {
  const auto network = std::make_shared<Network>(Network::of(vars));
  network->graph = share(*network->graph);
  for (size_t i = 0; i < vars.size(); ++i) {
    network->outputs[i].discarded = i >= names.size();
    if (i < names.size()) network->outputs[i].name = names[i];
  }
  if (inputs) network->inputs = *inputs;
  network->metadata = metadata;
  network->check_interface();
  // A name that was made from a node's id would change when the graph is copied.
  for (const SymbolVar input : network->inputs) input->add_name(input.name());
  return make_handle("Network", network);
}

nb::dict outputs_by_name(const Network& network) {
  nb::dict outputs;
  for (const auto& [name, var, discarded] : network.outputs) {
    if (!discarded) outputs[to_python(name)] = to_python(var);
  }
  return outputs;
}

// `source` is a path, or the bytes of a file.
Network read_source(nb::handle source, nb::handle options) {
  Keywords keywords(options);
  serialization::ImportOptions reading{.warn = warn};
  Names inputs;
  Names outputs;
  keywords.take("shapes", reading.shapes);
  keywords.take("dtypes", reading.dtypes);
  keywords.take("opset", reading.opset);
  keywords.take("inputs", inputs);
  keywords.take("outputs", outputs);
  keywords.finish();
  std::filesystem::path path;
  std::unique_ptr<serialization::InputFile> file;
  if (nb::isinstance<nb::bytes>(source)) {
    const auto bytes = nb::borrow<nb::bytes>(source);
    file = serialization::InputFile::make_mem_proxy(bytes.data(), bytes.size());
  } else {
    path = from_python<std::filesystem::path>(source);
  }
  const WithoutGil unlocked;
  return cut(file ? read_network(*file, reading) : read_network(path, reading), inputs, outputs);
}

void bind_networks(Module& module) {
  module.def("new_network", new_network);
  module.def("network_inputs", [](const Network& network) { return network.inputs; });
  module.def("network_outputs", outputs_by_name);
  module.def("network_nodes", [](const Network& network) { return network.nodes(); });
  module.def("network_metadata", [](const Network& network) { return network.metadata; });
  module.def("network_graph", [](const Network& network) { return network.graph; });
  module.def("network_text", [](const Network& network) { return text_form(network); });
  module.def("find",
             [](const Network& network, const std::string& name) { return network.find(name); });
  module.def("read", read_source);
  module.def("write", [](const Network& network, const std::filesystem::path& path, bool external) {
    const Network own = network.clone();
    const WithoutGil unlocked;
    write_network(own, path, {.external_data = external});
  });
}

}  // namespace

void bind_graphs(Module& module) {
  bind_types(module);
  bind_sources(module);
  bind_variables(module);
  bind_nodes(module);
  bind_networks(module);
}

}  // namespace graft::python
