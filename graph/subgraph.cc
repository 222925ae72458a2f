#include "graft/graph/subgraph.h"

#include <algorithm>

#include "graft/graph/facts.h"
#include "graft/graph/hash.h"
#include "graft/graph/infer_outputs.h"
#include "graft/graph/network.h"

namespace graft {
namespace {

bool is_input(const OperatorNode& node) {
  const Source* source = node.op().source();
  return source != nullptr && source->kind == Source::Kind::Input;
}

// A clone numbers its variables in the order of its nodes, so equal structures have equal ids.
bool same_places(const SymbolVarArray& a, const SymbolVarArray& b) {
  return std::ranges::equal(a, b, [](SymbolVar x, SymbolVar y) { return x->id() == y->id(); });
}

bool same_node(const OperatorNode& a, const OperatorNode& b) {
  if (a.type_name() != b.type_name() || !same_places(a.inputs(), b.inputs())) return false;
  if (is_input(a)) return identical(a.op().attributes(), b.op().attributes());
  return &a.op() == &b.op() || a.op().same_as(b.op());
}

void check_arguments(const Network& network, size_t count,
                     const std::function<TensorType(size_t)>& type_of) {
  GRAFT_CHECK(count == network.inputs.size(), "expected ", network.inputs.size(),
              " inputs for the subgraph, got ", count);
  for (size_t i = 0; i < count; ++i) {
    const TensorType& expected = network.inputs[i].type();
    const TensorType given = type_of(i);
    GRAFT_CHECK(given.dtype == expected.dtype && !differ(given.shape, expected.shape),
                "expected input ", i, " of the subgraph to be ", expected, ", got ", given);
  }
}

}  // namespace

Subgraph::Subgraph(const Network& network) : network_(std::make_shared<Network>(network.clone())) {
  std::vector<size_t> times_listed(network_->graph->nr_vars());
  for (const SymbolVar input : network_->inputs) ++times_listed[input->id()];
  for (const OperatorNode& node : network_->graph->nodes()) {
    GRAFT_CHECK(!is_input(node) || times_listed[node.output()->id()] == 1,
                "expected the subgraph to list its input ", quote(node.output().name()), " once");
    hash_ = hash_combine(hash_, std::hash<std::string_view>()(node.type_name()));
    for (const SymbolVar input : node.inputs()) hash_ = hash_combine(hash_, input->id());
    for (const Attribute& attribute : node.op().attributes()) {
      const auto* inner = std::get_if<Subgraph>(&attribute.value);
      if (inner != nullptr) depth_ = std::max(depth_, inner->depth_);
    }
  }
  ++depth_;
  GRAFT_CHECK(depth_ <= max_depth, "expected subgraphs to nest at most ", max_depth, " deep");
}

const Network& Subgraph::network() const {
  GRAFT_CHECK(network_ != nullptr, "expected a subgraph, got none");
  return *network_;
}

std::vector<TensorType> Subgraph::infer(const Inference& inputs) const {
  const Network& body = network();
  check_arguments(body, inputs.nr_inputs(), [&](size_t i) { return inputs.type(i); });
  std::vector<Facts> facts(body.graph->nr_vars());
  const auto known = [&](SymbolVar var) -> Facts& { return facts[var->id()]; };
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    const bool has_values = is_integer(inputs.dtype(i)) && inputs.tensor(i) == nullptr;
    known(body.inputs[i]) = {inputs.type(i), has_values ? inputs.values(i) : std::nullopt,
                             inputs.tensor(i)};
  }
  for (const OperatorNode& node : body.graph->nodes()) {
    if (is_input(node)) continue;
    try {
      std::vector<Facts> outputs = infer_outputs(node.op(), pointers_to(node.inputs(), known));
      for (const SymbolVar var : node.outputs()) known(var) = std::move(outputs.at(var->index()));
    } catch (Error& error) {
      error.add_context(node.to_string());
      throw;
    }
  }
  std::vector<TensorType> types;
  for (const NamedVar& output : body.outputs) types.push_back(known(output.var).type);
  return types;
}

SymbolVarArray Subgraph::apply(const SymbolVarArray& inputs) const {
  const Network& body = network();
  check_arguments(body, inputs.size(), [&](size_t i) { return inputs[i].type(); });
  GRAFT_CHECK(!inputs.empty(), "expected a subgraph with at least one input");
  ComputingGraph& graph = inputs[0].graph();
  SymbolVarArray copies(body.graph->nr_vars());
  const auto copies_of = [&](const SymbolVarArray& vars) {
    SymbolVarArray result;
    for (const SymbolVar var : vars) result.push_back(copies[var->id()]);
    return result;
  };
  for (size_t i = 0; i < inputs.size(); ++i) copies[body.inputs[i]->id()] = inputs[i];
  for (const OperatorNode& node : body.graph->nodes()) {
    if (is_input(node)) continue;
    const OperatorNode& copy =
        graph.insert(node.shared_op(), copies_of(node.inputs()), node.name());
    for (const SymbolVar var : node.outputs()) copies[var->id()] = copy.output(var->index());
  }
  return copies_of(body.output_vars());
}

bool operator==(const Subgraph& a, const Subgraph& b) {
  if (a.network_ == b.network_) return true;
  return a && b && a.hash_ == b.hash_ && same_places(a.network_->inputs, b.network_->inputs) &&
         same_places(a.network_->output_vars(), b.network_->output_vars()) &&
         std::ranges::equal(a.network_->graph->nodes(), b.network_->graph->nodes(), same_node);
}

std::string Subgraph::to_string() const {
  const size_t count = *this ? network_->graph->nodes().size() - network_->inputs.size() : 0;
  return cat('{', count, count == 1 ? " node}" : " nodes}");
}

}  // namespace graft
