#include "graft/graph/schedule.h"

#include <algorithm>

namespace graft {

Schedule::Schedule(const Network& network) : vars(network.graph->nr_vars()) {
  order_nodes(network);
  find_needs(network);
  assign_slots(network);
}

void Schedule::order_nodes(const Network& network) {
  std::vector<bool> is_late(network.graph->nodes().size());
  std::vector<Node> late;
  for (const OperatorNode* node : network.nodes()) {
    if (const Source* source = node->op().source()) {
      if (source->kind == Source::Kind::Parameter) parameters.push_back(node->output());
      continue;
    }
    const Traits traits = node->op().traits();
    if (traits.updates_parameter) vars[node->input(0)->id()].is_updated = true;
    is_late[node->id()] =
        traits.updates_parameter ||
        std::ranges::any_of(node->inputs(), [&](SymbolVar in) { return is_late[in.owner().id()]; });
    (is_late[node->id()] ? late : nodes).push_back({node, traits});
  }
  nodes.insert(nodes.end(), late.begin(), late.end());
}

void Schedule::find_needs(const Network& network) {
  for (size_t i = 0; i < network.outputs.size(); ++i) {
    Var& var = vars[network.outputs[i].var->id()];
    var.is_needed = var.is_mentioned = true;
    if (!network.outputs[i].discarded) var.outputs.push_back(i);
  }
  std::vector<bool> feeds_value(vars.size());
  for (size_t position = nodes.size(); position-- > 0;) {
    Node& entry = nodes[position];
    entry.runs = entry.traits.dynamic_shapes;
    for (const SymbolVar output : entry.node->outputs()) {
      entry.runs = entry.runs || vars[output->id()].is_needed;
      entry.feeds_value = entry.feeds_value || feeds_value[output->id()];
    }
    for (size_t i = 0; i < entry.node->inputs().size(); ++i) {
      const size_t id = entry.node->input(i)->id();
      const Use use = entry.node->op().use(i);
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
  for (const SymbolVar parameter : parameters) vars[parameter->id()].slot = nr_slots++;
  for (Node& entry : nodes) {
    if (!entry.traits.dynamic_shapes && !entry.traits.stateful) continue;
    entry.slot = nr_slots;
    nr_slots += entry.traits.dynamic_shapes ? entry.node->outputs().size() : 1;
  }
}

}  // namespace graft
