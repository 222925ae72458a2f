#include "graft/test/graph_variants.h"

#include <algorithm>

#include "graft/graph/transient_operators.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/grad.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/serialization/graft_file.h"

namespace graft::detail {
namespace {

bool is_narrow(DType dtype) { return is_floating(dtype) && dtype != DType::Float64; }

// Types enter a graph only through attributes: tensors, subgraphs and fields called "dtype".
bool promote(Attribute& attribute) {
  if (auto* tensor = std::get_if<HostTensorND>(&attribute.value)) {
    if (!is_narrow(tensor->dtype())) return false;
    *tensor = tensor->astype(DType::Float64);
    return true;
  }
  if (auto* body = std::get_if<Subgraph>(&attribute.value); body != nullptr && *body) {
    *body = Subgraph(in_float64(body->network()));
    return true;
  }
  if (attribute.name != "dtype") return false;
  DType dtype{};
  read_attribute(attribute, dtype);
  if (is_narrow(dtype)) attribute.value = to_attribute(DType::Float64);
  return is_narrow(dtype);
}

std::shared_ptr<const Operator> promoted(const OperatorNode& node) {
  Attributes attributes = node.op().attributes();
  bool changed = false;
  for (Attribute& attribute : attributes) changed = promote(attribute) || changed;
  if (!changed) return node.shared_op();
  const RegisteredOperator* entry = find_any_operator(node.type_name());
  GRAFT_CHECK(entry != nullptr, node, " is not registered");
  return entry->create(attributes);
}

std::shared_ptr<const Operator> remade(const OperatorNode& node) {
  if (!is_transient(node)) return node.shared_op();
  return find_any_operator(node.type_name())->create(node.op().attributes());
}

// A copy with other operators. A `Rewriter` would refuse the changes of type and shape.
Network rebuilt(
    const Network& network,
    const std::function<std::shared_ptr<const Operator>(const OperatorNode&)>& replace) {
  Network copy = network;
  copy.graph = ComputingGraph::make();
  SymbolVarArray copies(network.graph->nr_vars());
  for (const OperatorNode* node : network.nodes()) {
    SymbolVarArray inputs;
    for (const SymbolVar input : node->inputs()) inputs.push_back(copies[input->id()]);
    const OperatorNode& made = copy.graph->insert(replace(*node), inputs, node->name());
    for (const SymbolVar var : node->outputs()) copies[var->id()] = made.output(var->index());
  }
  for (SymbolVar& input : copy.inputs) input = copies[input->id()];
  for (NamedVar& output : copy.outputs) output.var = copies[output.var->id()];
  return copy;
}

Network with_declared_inputs(const Network& network, std::span<const HostTensorND> inputs,
                             bool fixes_sizes) {
  return rebuilt(network, [&](const OperatorNode& node) -> std::shared_ptr<const Operator> {
    const size_t place = std::ranges::find(network.inputs, node.output()) - network.inputs.begin();
    if (place == inputs.size()) return node.shared_op();
    const TensorShape& shape = inputs[place].shape();
    std::vector<int64_t> sizes(shape.begin(), shape.end());
    if (!fixes_sizes) std::ranges::fill(sizes, -1);
    return std::make_shared<opr::Host2DeviceCopy>(
        opr::InputParam{.dtype = inputs[place].dtype(), .declared = true, .sizes = sizes});
  });
}

}  // namespace

Network in_float64(const Network& network) { return rebuilt(network, promoted); }

Network with_fixed_shapes(const Network& network, std::span<const HostTensorND> inputs) {
  return with_declared_inputs(network, inputs, true);
}

Network with_fixed_ranks(const Network& network, std::span<const HostTensorND> inputs) {
  return with_declared_inputs(network, inputs, false);
}

Network dumped_and_loaded(const Network& network) {
  const auto is_unstorable = [](const OperatorNode* node) { return is_transient(*node); };
  if (std::ranges::any_of(network.nodes(), is_unstorable)) return rebuilt(network, remade);
  std::vector<uint8_t> bytes;
  save_graft(network, *serialization::OutputFile::make_vector_proxy(&bytes));
  return load_graft(*serialization::InputFile::make_mem_proxy(bytes.data(), bytes.size()));
}

Network differentiated(const Network& network, std::span<const size_t> outputs,
                       std::span<const size_t> inputs) {
  Network result{.graph = network.graph, .inputs = network.inputs};
  SymbolVar loss;
  for (const size_t index : outputs) {
    const SymbolVar output = network.outputs[index].var;
    const auto host = std::make_shared<HostTensorND>(output.dtype());
    const Shape& shape = output->example().type.shape;
    if (shape.is_known()) host->resize(shape.known());
    const SymbolVar weights = opr::Host2DeviceCopy::make(*network.graph, host);
    result.inputs.push_back(weights);
    const SymbolVar term = opr::Cast::make(opr::reduce_sum(output * weights), DType::Float64);
    loss = loss ? loss + term : term;
  }
  SymbolVarArray wrts;
  for (const size_t index : inputs) wrts.push_back(network.inputs[index]);
  const SymbolVar twice = loss * 2;
  for (const SymbolVar scaled : {loss, twice}) {
    for (const SymbolVar gradient : grad(scaled, wrts)) {
      result.outputs.push_back({cat("gradient ", result.outputs.size()), gradient});
    }
  }
  return result;
}

}  // namespace graft::detail
