#include "graft/graph/graph.h"

#include <algorithm>

#include "graft/dnn/float_mode.h"
#include "graft/graph/error_context.h"
#include "graft/graph/facts.h"
#include "graft/graph/infer_outputs.h"
#include "graft/graph/limit_checks.h"
#include "graft/graph/node_table.h"

namespace graft {
namespace {

void check_arity(const Signature& signature, size_t count) {
  const std::string_view list = signature.arguments;
  const size_t named = list.empty() ? 0 : std::ranges::count(list, ',') + 1;
  const size_t least = named - std::ranges::count(list, '?');
  GRAFT_CHECK(count >= least && (count <= named || list.ends_with("...")), "expected the inputs (",
              list, "), got ", count);
}

void check_inputs(const ComputingGraph& graph, const Operator& op, const SymbolVarArray& inputs) {
  check_arity(op.describe(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    GRAFT_CHECK(inputs[i], "input ", i, " is a null SymbolVar");
    GRAFT_CHECK(&inputs[i].graph() == &graph, "input ", i, " belongs to another graph");
  }
}

void check_updated(const SymbolVarArray& inputs, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const Source* source = inputs.at(i).owner().op().source();
    GRAFT_CHECK(source != nullptr && source->kind == Source::Kind::Parameter,
                "expected a parameter to update, got ", inputs[i].owner());
    GRAFT_CHECK(std::count(inputs.data(), &inputs[i], inputs[i]) == 0,
                "expected different parameters to update, got ", inputs[i].owner(), " twice");
  }
}

std::vector<Facts> infer_facts(const Operator& op, const SymbolVarArray& inputs,
                               const Facts& (VarNode::*known)() const, uint64_t node_id) {
  const auto facts = [&](SymbolVar input) -> const Facts& { return (input.node()->*known)(); };
  return infer_outputs(op, pointers_to(inputs, facts), node_id);
}

// Inputs may change shape between runs, so little is certain. Checking the shapes that they were
// made with as well puts an error on the line that caused it.
std::vector<Facts> infer_examples(const Operator& op, const SymbolVarArray& inputs,
                                  uint64_t node_id) {
  if (std::optional<TensorType> type = op.example()) return {Facts{std::move(*type)}};
  const auto has_example = [](SymbolVar input) { return &input->example() != &input->facts(); };
  if (std::ranges::none_of(inputs, has_example)) return {};
  return infer_facts(op, inputs, &VarNode::example, node_id);
}

void charge_for_node(std::shared_ptr<MemoryCharge>& charge, const OperatorNode& node,
                     size_t nr_outputs) {
  if (tightest_memory_limit() == SIZE_MAX) return;
  // The operator and its entries in the table. The outputs have names like the node's.
  constexpr size_t typical_heap_bytes = 256;
  if (charge == nullptr) charge = std::make_shared<MemoryCharge>();
  charge->grow_to(charge->bytes() + sizeof(OperatorNode) + typical_heap_bytes +
                  2 * node.name().size() +
                  node.inputs().size() * (sizeof(SymbolVar) + sizeof(NodeTable::Edge)) +
                  nr_outputs * sizeof(VarNode));
}

}  // namespace

ComputingGraph::Origin::Origin(ComputingGraph& graph, std::string name)
    : graph_(graph), outer_(std::exchange(graph.origin_, this)), name_(std::move(name)) {}

ComputingGraph::Origin::Origin(ComputingGraph& graph, const OperatorNode& replaced)
    : Origin(graph, replaced.name()) {
  sequence_ = replaced.sequence();
}

const OperatorNode& ComputingGraph::insert(std::shared_ptr<const Operator> op,
                                           const SymbolVarArray& inputs,
                                           const OperatorNodeConfig& config) {
  return add(std::move(op), inputs, config, nullptr);
}

void ComputingGraph::add_outputs(OperatorNode& node, std::span<Facts> facts,
                                 std::span<Facts> examples) {
  node.outputs_.reserve(facts.size());
  for (size_t i = 0; i < facts.size(); ++i) {
    if (var_blocks_.empty() || var_blocks_.back().size() == var_blocks_.back().capacity()) {
      var_blocks_.emplace_back().reserve(std::clamp<size_t>(nr_vars_, 4, 256));
    }
    VarNode& var = var_blocks_.back().emplace_back();
    var.owner_ = &node;
    var.index_ = i;
    var.id_ = nr_vars_++;
    var.facts_ = std::move(facts[i]);
    if (i < examples.size()) var.example_ = std::make_unique<Facts>(std::move(examples[i]));
    node.outputs_.emplace_back(&var);
  }
}

const OperatorNode& ComputingGraph::add(std::shared_ptr<const Operator> op, SymbolVarArray given,
                                        const OperatorNodeConfig& config,
                                        const OperatorNode* original) {
  const dnn::PlainFloatMode float_mode;
  check_stop();
  OperatorNode node;
  node.graph_ = this;
  node.id_ = nodes_.size();
  node.sequence_ = origin_ != nullptr && origin_->sequence_ ? *origin_->sequence_ : next_sequence_;
  node.name_ = config.name().empty() && origin_ != nullptr ? origin_->name_ : config.name();
  node.op_ = std::move(op);
  node.inputs_ = std::move(given);
  const SymbolVarArray& inputs = node.inputs_;

  const NodeTable::Digest digest = original != nullptr
                                       ? original->graph_->table_->digest(original->id_)
                                       : NodeTable::digest_of(node.op());
  uint64_t hash = 0;
  std::vector<Facts> facts;
  std::vector<Facts> examples;
  try {
    check_inputs(*this, node.op(), inputs);
    hash = NodeTable::hash_of(digest, inputs);
    if (const OperatorNode* existing = table_->find(hash, node.op(), inputs)) {
      if (existing->outputs().size() == 1) existing->output()->add_name(config.name());
      return *existing;
    }
    examples = infer_examples(node.op(), inputs, node.id_);
    facts = infer_facts(node.op(), inputs, &VarNode::facts, node.id_);
    GRAFT_CHECK(node.id_ == nodes_.size(),
                "nodes were added to its graph while its shape rule ran");
    if (node.op().traits().updates_parameter) check_updated(inputs, facts.size());
    charge_for_node(charge_, node, facts.size());
  } catch (...) {
    rethrow_at(node.to_string());
  }

  next_sequence_ = std::max(next_sequence_, node.sequence_ + 1);
  OperatorNode& stored = nodes_.emplace_back(std::move(node));
  try {
    add_outputs(stored, facts, examples);
    if (facts.size() == 1) stored.output()->add_name(config.name());
    table_->add(stored, digest, hash);
  } catch (...) {
    nodes_.pop_back();
    throw;
  }
  return stored;
}

std::shared_ptr<ComputingGraph> ComputingGraph::make() {
  return std::make_shared<ComputingGraph>();
}

ComputingGraph::ComputingGraph() : table_(std::make_unique<NodeTable>()) {}
ComputingGraph::~ComputingGraph() = default;

}  // namespace graft
