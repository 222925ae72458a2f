#include "graft/graph/rewriter.h"

#include <algorithm>
#include <ranges>

#include "graft/graph/node_table.h"

namespace graft {

Rewriter::Rewriter(Network& network, std::shared_ptr<ComputingGraph> target)
    : network_(network),
      target_(target != nullptr ? std::move(target) : network.graph),
      nr_readers_(network.graph->nr_vars()),
      replacements_(network.graph->nr_vars()) {
  SymbolVarArray ends = network.output_vars();
  ends.insert(ends.end(), network.inputs.begin(), network.inputs.end());
  if (ends.empty()) return;
  const NodeTable& table = ends.front().graph().table();
  const std::vector<NodeTable::Id> order = table.order(ends);
  nodes_ = table.nodes(order);
  for (const NamedVar& output : network.outputs) {
    GRAFT_CHECK(&output.var.graph() == network.graph.get(), "the output ", quote(output.name),
                " belongs to another graph");
    ++nr_readers_[output.var->id()];
  }
  GRAFT_CHECK(&ends.front().graph() == network.graph.get(), "the input ",
              quote(ends.front().name()), " belongs to another graph");
  // Backward, so that a node which is only there for its shape does not count as a reader.
  for (const NodeTable::Id id : std::views::reverse(order)) {
    const NodeTable::Row& row = table.row(id);
    const std::span readers = std::span(nr_readers_).subspan(row.first_var, row.nr_outputs);
    const bool runs = row.has_dynamic_shapes || std::ranges::max(readers) > 0;
    for (const auto& [var, owner, use] : table.inputs(id)) {
      if (use == Use::Value || (use == Use::Data && runs)) ++nr_readers_[var];
    }
  }
}

size_t Rewriter::nr_readers(SymbolVar old_var) const {
  return old_var->id() < nr_readers_.size() ? nr_readers_[old_var->id()] : 0;
}

SymbolVar Rewriter::get(SymbolVar old_var) const {
  GRAFT_CHECK(old_var->id() < replacements_.size() && replacements_[old_var->id()], "the variable ",
              quote(old_var.name()), " has not been visited");
  return replacements_[old_var->id()];
}

SymbolVarArray Rewriter::get(const SymbolVarArray& old_vars) const {
  SymbolVarArray vars;
  vars.reserve(old_vars.size());
  for (const SymbolVar var : old_vars) vars.push_back(get(var));
  return vars;
}

const OperatorNode& Rewriter::copy(const OperatorNode& node) const {
  const auto is_kept = [&](SymbolVar input) { return get(input) == input; };
  if (node.owner_graph() == target_.get() && std::ranges::all_of(node.inputs(), is_kept)) {
    return *target_->table().nodes()[node.id()];
  }
  return target_->add(node.shared_op(), get(node.inputs()), {}, &node);
}

void Rewriter::record(const OperatorNode& node, const SymbolVarArray& replacements) {
  GRAFT_CHECK(replacements.size() == node.outputs().size(), "expected ", node.outputs().size(),
              " variables to replace ", node, ", got ", replacements.size());
  for (size_t i = 0; i < replacements.size(); ++i) {
    const SymbolVar before = node.output(i);
    const SymbolVar after = replacements[i];
    replacements_[before->id()] = after;
    if (after == before) continue;
    GRAFT_CHECK(&after.graph() == target_.get(), "the replacement of ", node,
                " belongs to another graph");
    for (const auto known : {&VarNode::facts, &VarNode::example}) {
      const TensorType& was = (before.node()->*known)().type;
      const TensorType& is = (after.node()->*known)().type;
      GRAFT_CHECK(was.dtype == is.dtype && !differ(was.shape, is.shape), "the replacement of ",
                  node, " would change its output from ", was, " to ", is);
    }
    // A variable that was there before keeps to its own names, or a chain would collect them all.
    if (after->names().empty() || target_ != network_.graph) {
      for (const std::string& name : before->names()) after->add_name(name);
    }
  }
}

bool Rewriter::run(const Visitor& visit) {
  bool changed = false;
  for (size_t place = 0; place < nodes_.size(); ++place) {
    look_ahead(nodes_, place);
    const OperatorNode* node = nodes_[place];
    const ComputingGraph::Origin origin(*target_, *node);
    const SymbolVarArray replacements = visit ? visit(*node) : SymbolVarArray();
    changed = changed || !replacements.empty();
    record(*node, replacements.empty() ? copy(*node).outputs() : replacements);
  }
  network_.inputs = get(network_.inputs);
  for (NamedVar& output : network_.outputs) output.var = get(output.var);
  // The old graph, if it is another, lives until this rewriter goes.
  network_.graph.swap(target_);
  return changed;
}

}  // namespace graft
