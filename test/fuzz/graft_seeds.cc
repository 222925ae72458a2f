#include <set>

#include "graft/graft.h"
#include "graft/graph/transient_operators.h"
#include "graft/opr/fake_quantize.h"
#include "graft/opr/keyed_random.h"
#include "graft/opr/optimizer_step.h"
#include "graft/serialization/npy.h"
#include "graft/serialization/onnx/import.h"
#include "graft/serialization/recognition.h"
#include "graft/test/fuzz/seeds.h"

namespace graft::fuzz {
namespace {

// The gradients of the first output for the inputs, with the output's own gradient as another.
// Some fusions need the output too.
Network with_gradients(const Network& original, bool keeps_output) {
  Network network = original.clone();
  const SymbolVar output = network.outputs[0].var;
  SymbolVarArray wrts;
  for (const SymbolVar input : network.inputs) {
    if (is_floating(input.dtype())) wrts.push_back(input);
  }
  GRAFT_CHECK(is_floating(output.dtype()) && !wrts.empty(), "nothing to differentiate");
  network.inputs.push_back(opr::Host2DeviceCopy::make(*network.graph, output.type()));
  network.outputs.resize(keeps_output ? 1 : 0);
  for (const SymbolVar gradient : grad({output}, {network.inputs.back()}, wrts)) {
    network.outputs.push_back({cat("gradient ", network.outputs.size()), gradient});
  }
  return network;
}

// What no ONNX model becomes.
std::vector<Network> networks_of_rare_operators() {
  ComputingGraph graph;
  const auto input = [&](const Shape& shape, DType dtype = DType::Float32) {
    return opr::Host2DeviceCopy::make(graph, {dtype, shape});
  };
  const auto parameter = [&] {
    return opr::SharedDeviceTensor::make(graph, HostTensorND::full({2, 3}, 0.5));
  };
  const SymbolVar x = input({2, 3});
  const SymbolVar rate = x.make_scalar(0.1);
  const SymbolVar body = input({2, 3});
  const SymbolVarArray outputs = {
      opr::Add::make(x, parameter(), {.m = 3}),
      opr::AddUpdate::make(parameter(), x),
      opr::OptimizerStep::make(parameter(), {parameter(), parameter()}, x,
                               {rate, input({}, DType::Int64)}, {dnn::OptimizerRule::Adam}),
      opr::OptimizerStep::make(parameter(), {parameter()}, x, {rate}, {.momentum = 0.9}),
      opr::stop_gradient(x),
      opr::SetGradient::make(x, {x},
                             [](const SymbolVarArray& in) { return SymbolVarArray{-in[0]}; }),
      opr::Composite::make({x}, {"twice", Subgraph(Network::of({body * 2}))})[0],
      opr::FakeQuantize::make(x, {.scales = HostTensorND::full({3}, 0.5), .axis = 1}),
      opr::KeyedRandom::make(input({2}, DType::Int64), opr::integers(graph, {2, 3})),
      opr::SoftmaxTransposeReshape2d::make(input({2, 3, 4, 5}))};
  std::vector<Network> networks;
  for (const SymbolVar output : outputs) networks.push_back(Network::of({output}).clone());
  return networks;
}

}  // namespace

std::string graft_file(const Network& network) {
  std::vector<uint8_t> bytes;
  serialization::save_graft(network, *serialization::OutputFile::make_vector_proxy(&bytes));
  return {bytes.begin(), bytes.end()};
}

Seeds graft_seeds() {
  std::set<std::string> seeds;
  // One of each sequence of operators, and none so large that it would be slow.
  std::set<std::string> seen;
  const auto add = [&](Network network) {
    constexpr size_t most_nodes = 40;
    const std::vector<const OperatorNode*> nodes = network.nodes();
    std::string titles;
    for (const OperatorNode* node : nodes) {
      titles += node->op().title();
      if (node->inputs().empty()) titles += cat(node->output().type());
    }
    network.metadata.clear();
    if (nodes.size() <= most_nodes && seen.insert(titles).second) seeds.insert(graft_file(network));
  };
  const auto add_both_forms = [&](const Network& network) {
    add(network);
    const Network optimized = Executable::make(network)->network();
    const auto is_unstorable = [](const OperatorNode* node) { return is_transient(*node); };
    if (std::ranges::none_of(optimized.nodes(), is_unstorable)) add(optimized);
  };
  for (const Network& network : networks_of_rare_operators()) add(network);
  for (const std::string& seed : onnx_seeds()) {
    const auto bytes = std::as_bytes(std::span(seed));
    if (!serialization::looks_like_onnx(bytes)) continue;
    const Network network = serialization::import_onnx(bytes, {.warn = nullptr});
    add_both_forms(network);
    try {
      const Network first = with_gradients(network, network.graph->nodes().size() > 8);
      add_both_forms(first);
      if (first.graph->nodes().size() < 10) add(with_gradients(first, false));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): some have no gradient.
    }
  }
  return {seeds.begin(), seeds.end()};
}

Seeds npy_seeds() {
  Seeds seeds;
  for (size_t dtype = 0; dtype < enum_names(DType{}).size(); ++dtype) {
    const TensorShape shape = dtype % 3 == 0 ? TensorShape{7} : TensorShape{2, 3, 4};
    std::vector<uint8_t> bytes;
    serialization::save_npy(HostTensorND::full(shape, 3, static_cast<DType>(dtype)),
                            *serialization::OutputFile::make_vector_proxy(&bytes));
    std::string seed(bytes.begin(), bytes.end());
    seeds.push_back(seed);
    seed.replace(seed.find("False"), 5, "True ");
    seed[seed.find_first_of("<|", seed.find('{'))] = '>';
    seeds.push_back(seed);
  }
  return seeds;
}

}  // namespace graft::fuzz
