#include "graft/graph/schedule.h"

#include <algorithm>

#include "graft/graph/node_table.h"

namespace graft {
namespace {

// By `VarNode::id`: how many of `nodes` must run before nothing reads the variable or a view of it.
std::vector<size_t> ends_of_use(const std::vector<Schedule::Node>& nodes, size_t nr_vars) {
  std::vector<size_t> ends(nr_vars);
  for (size_t position = nodes.size(); position-- > 0;) {
    const OperatorNode& node = *nodes[position].node;
    size_t end = position + 1;
    if (nodes[position].traits.kind == Traits::Kind::Movement) {
      for (const SymbolVar output : node.outputs()) end = std::max(end, ends[output->id()]);
    }
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      size_t& own = ends[node.input(i)->id()];
      if (node.op().use(i) != Use::Shape) own = std::max(own, end);
    }
  }
  return ends;
}

// Puts the updates and what follows from them among the other nodes, as early as may be, which
// frees each gradient soon after it is made. An update waits for the readers of the old value, and
// for the network's other outputs, so that a run that fails to compute those changes nothing.
std::vector<Schedule::Node> interleave(const Network& network,
                                       const std::vector<Schedule::Node>& nodes,
                                       const std::vector<Schedule::Node>& late) {
  // By `OperatorNode::id`: how many of `nodes` have run once the node has.
  std::vector<size_t> places(network.graph->nodes().size());
  for (size_t i = 0; i < nodes.size(); ++i) places[nodes[i].node->id()] = i + 1;
  size_t earliest = 0;
  for (const NamedVar& output : network.outputs) {
    earliest = std::max(earliest, places[output.var.owner().id()]);
  }
  std::vector<size_t> ends = ends_of_use(nodes, network.graph->nr_vars());
  for (const Schedule::Node& entry : late) {
    size_t place = earliest;
    for (const SymbolVar input : entry.node->inputs()) {
      place = std::max(place, places[input.owner().id()]);
    }
    const size_t nr_updated = entry.traits.updates_parameter ? entry.node->outputs().size() : 0;
    const auto updated = std::span(entry.node->inputs()).first(nr_updated);
    for (const SymbolVar parameter : updated) place = std::max(place, ends[parameter->id()]);
    for (const SymbolVar parameter : updated) ends[parameter->id()] = place;
    places[entry.node->id()] = place;
  }
  std::vector<Schedule::Node> all = nodes;
  all.insert(all.end(), late.begin(), late.end());
  std::ranges::stable_sort(all, {}, [&](const auto& entry) { return places[entry.node->id()]; });
  return all;
}

}  // namespace

Schedule::Schedule(const Network& network) : vars(network.graph->nr_vars()) {
  order_nodes(network);
  find_needs(network);
  assign_slots(network);
}

void Schedule::order_nodes(const Network& network) {
  std::vector<bool> is_late(network.graph->nodes().size());
  std::vector<Node> late;
  const std::vector<const OperatorNode*> all = network.nodes();
  for (size_t place = 0; place < all.size(); ++place) {
    look_ahead(all, place);
    const OperatorNode* node = all[place];
    if (const Source* source = node->op().source()) {
      if (source->kind == Source::Kind::Parameter) {
        parameters.push_back({node->output(), source->weight.get()});
      }
      continue;
    }
    const Traits traits = node->op().traits();
    for (size_t i = 0; traits.updates_parameter && i < node->outputs().size(); ++i) {
      vars[node->input(i)->id()].is_updated = true;
    }
    is_late[node->id()] =
        traits.updates_parameter ||
        std::ranges::any_of(node->inputs(), [&](SymbolVar in) { return is_late[in.owner().id()]; });
    (is_late[node->id()] ? late : nodes).push_back({node, traits});
  }
  if (!late.empty()) nodes = interleave(network, nodes, late);
}

void Schedule::find_needs(const Network& network) {
  for (size_t i = 0; i < network.outputs.size(); ++i) {
    Var& var = vars[network.outputs[i].var->id()];
    var.is_needed = var.is_mentioned = true;
    if (!network.outputs[i].discarded) var.outputs.push_back(i);
  }
  const NodeTable& table = network.graph->table();
  std::vector<bool> feeds_value(vars.size());
  for (size_t position = nodes.size(); position-- > 0;) {
    Node& entry = nodes[position];
    const NodeTable::Row& row = table.row(entry.node->id());
    entry.runs = entry.traits.dynamic_shapes;
    for (size_t id = row.first_var; id < row.first_var + row.nr_outputs; ++id) {
      entry.runs = entry.runs || vars[id].is_needed;
      entry.feeds_value = entry.feeds_value || feeds_value[id];
    }
    for (const auto& [id, owner, use] : table.inputs(entry.node->id())) {
      Var& var = vars[id];
      var.is_mentioned = true;
      var.last_mention = std::max(var.last_mention, position);
      if (use == Use::Shape || (use == Use::Data && !entry.runs)) continue;
      var.is_needed = true;
      var.is_value = var.is_value || use == Use::Value;
      var.last_read = std::max(var.last_read, position);
      if (use == Use::Value || entry.feeds_value) feeds_value[id] = true;
    }
  }
}

void Schedule::assign_slots(const Network& network) {
  nr_slots = first_input_slot;
  for (const SymbolVar input : network.inputs) vars[input->id()].slot = nr_slots++;
  first_output_slot = nr_slots;
  nr_slots += network.outputs.size();
  first_parameter_slot = nr_slots;
  for (Parameter& parameter : parameters) {
    Var& var = vars[parameter.var->id()];
    var.slot = nr_slots++;
    parameter.is_updated = var.is_updated;
  }
  for (Node& entry : nodes) {
    if (!entry.traits.dynamic_shapes && !entry.traits.stateful) continue;
    entry.slot = nr_slots;
    nr_slots += entry.traits.dynamic_shapes ? entry.node->outputs().size() : 1;
  }
}

}  // namespace graft
