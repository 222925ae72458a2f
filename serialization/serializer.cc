#include "graft/serialization/serializer.h"

#include <set>

#include "graft/graph/rewriter.h"
#include "graft/opr/io.h"
#include "graft/serialization/recognition.h"

namespace graft::serialization {
namespace {

std::vector<std::string> input_names(const Network& network) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const SymbolVar input : network.inputs) {
    names.push_back(input.name());
    GRAFT_CHECK(seen.insert(names.back()).second, "expected inputs with different names, got two ",
                "named ", quote(names.back()));
  }
  return names;
}

// The gradients that one node gives to its inputs, for instance, all have one name.
void tell_outputs_apart(std::vector<NamedVar>& outputs) {
  std::map<std::string, SymbolVar> owners;
  for (const NamedVar& output : outputs) owners.try_emplace(output.name, output.var);
  for (NamedVar& output : outputs) {
    const std::string base = output.name;
    for (int n = 2; owners.try_emplace(output.name, output.var).first->second != output.var; ++n) {
      output.name = cat(base, '#', n);
    }
  }
}

// An input like `saved`, bound to a tensor of its own.
std::shared_ptr<opr::Host2DeviceCopy> new_input(const OperatorNode& saved, bool fix_shape) {
  opr::InputParam param = saved.cast_final_safe<opr::Host2DeviceCopy>().param();
  param.declared = param.declared || fix_shape;
  const auto host = std::make_shared<HostTensorND>(param.dtype);
  const Shape& shape = saved.output()->example().type.shape;
  if (shape.is_known()) host->resize(shape.known());
  return std::make_shared<opr::Host2DeviceCopy>(std::move(param), host);
}

}  // namespace

std::unique_ptr<GraphDumper> GraphDumper::make(std::unique_ptr<OutputFile> file,
                                               GraphDumpFormat /*format*/) {
  return std::make_unique<GraphDumper>(std::move(file));
}

GraphDumper::GraphDumper(std::unique_ptr<OutputFile> file) : file_(std::move(file)) {
  GRAFT_CHECK(file_ != nullptr, "expected a file to dump to, got a null pointer");
}

GraphDumper::DumpResult GraphDumper::dump(const SymbolVarArray& outputs,
                                          const DumpConfig& /*config*/, const Metadata& metadata) {
  GRAFT_CHECK(file_ != nullptr, "a file takes one dump, and this dumper has written its file");
  // Unnamed nodes are called by their numbers, and a clone's are those of the loaded graph.
  Network network = Network::of(outputs).clone();
  network.metadata = metadata;
  tell_outputs_apart(network.outputs);

  DumpResult result;
  result.inputs = input_names(network);
  for (const NamedVar& output : network.outputs) result.outputs.push_back(output.name);
  for (const OperatorNode& node : network.graph->nodes()) {
    if (node.same_type<opr::SharedDeviceTensor>()) result.params.push_back(node.output().name());
  }
  static_cast<SaveSummary&>(result) = save_graft(network, *std::exchange(file_, nullptr));
  return result;
}

std::unique_ptr<GraphLoader> GraphLoader::make(std::unique_ptr<InputFile> file,
                                               GraphDumpFormat /*format*/) {
  return std::make_unique<GraphLoader>(std::move(file));
}

GraphLoader::GraphLoader(std::unique_ptr<InputFile> file) : file_(std::move(file)) {
  GRAFT_CHECK(file_ != nullptr, "expected a file to load from, got a null pointer");
}

std::optional<GraphDumpFormat> GraphLoader::identify_graph_dump_format(const InputFile& file) {
  if (!looks_like_graft(file.bytes())) return std::nullopt;
  return GraphDumpFormat::FLATBUFFERS;
}

LoadResult GraphLoader::load(const LoadConfig& config, bool /*rewind*/) {
  if (!network_) network_ = load_graft(*file_);
  Network network = *network_;
  const std::vector<std::string> names = input_names(network);

  LoadResult result{.graph = config.comp_graph ? config.comp_graph : ComputingGraph::make(),
                    .metadata = network.metadata};
  Rewriter(network, result.graph).run([&](const OperatorNode& node) -> SymbolVarArray {
    if (!node.same_type<opr::Host2DeviceCopy>()) return {};
    return result.graph->insert(new_input(node, config.const_var_shape), {}).outputs();
  });
  for (size_t i = 0; i < names.size(); ++i) {
    result.tensor_map[names[i]] = network.inputs[i].owner().op().source()->host;
  }
  for (const NamedVar& output : network.outputs) {
    result.output_var_map.try_emplace(output.name, output.var);
    result.output_var_list.push_back(output.var);
  }
  return result;
}

std::unique_ptr<Function> LoadResult::graph_compile(
    const ComputingGraph::OutputSpec& outputs) const {
  return graph->compile(outputs);
}

}  // namespace graft::serialization
