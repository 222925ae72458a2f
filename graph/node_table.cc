#include "graft/graph/node_table.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "graft/graph/hash.h"

namespace graft {
namespace {

using Id = NodeTable::Id;

// The nodes that `vars` need, by id.
std::vector<Id> ancestors_of(const NodeTable& table, const SymbolVarArray& vars) {
  std::vector<uint8_t> is_needed;
  for (const SymbolVar var : vars) {
    GRAFT_CHECK(&var.graph() == &vars.front().graph(), "the variables ", quote(var.name()), " and ",
                quote(vars.front().name()), " belong to different graphs");
    is_needed.resize(std::max(is_needed.size(), var.owner().id() + 1));
    is_needed[var.owner().id()] = 1;
  }
  std::vector<Id> ids;
  ids.reserve(is_needed.size());
  for (auto id = static_cast<Id>(is_needed.size()); id-- > 0;) {
    if (is_needed[id] == 0) continue;
    ids.push_back(id);
    for (const NodeTable::Edge& input : table.inputs(id)) is_needed[input.owner] = 1;
  }
  std::ranges::reverse(ids);
  return ids;
}

// Always takes the first node whose inputs are there. `ids` are sorted by sequence and then by id,
// so only the few that come before one of their inputs have to wait.
std::vector<Id> after_their_inputs(const NodeTable& table, std::span<const Id> ids) {
  std::vector<Id> order;
  order.reserve(ids.size());
  std::vector<bool> is_done(table.nodes().size());
  // By the id of the input that they wait for, with the number of inputs before that one.
  using Waiter = std::pair<Id, size_t>;
  std::unordered_map<Id, std::vector<Waiter>> waiting;
  const auto later = [&](const Waiter& a, const Waiter& b) {
    return std::pair(table.row(b.first).sequence, b.first) <
           std::pair(table.row(a.first).sequence, a.first);
  };
  std::priority_queue<Waiter, std::vector<Waiter>, decltype(later)> woken(later);
  for (const Id next : ids) {
    if (is_done[next]) continue;
    for (woken.emplace(next, 0); !woken.empty();) {
      auto [id, checked] = woken.top();
      woken.pop();
      const std::span inputs = table.inputs(id);
      for (; checked < inputs.size(); ++checked) {
        const Id input = inputs[checked].owner;
        if (is_done[input]) continue;
        if (table.row(input).nr_inputs > 0) break;
        // A constant that a later node made first is no reason to wait.
        order.push_back(input);
        is_done[input] = true;
      }
      if (checked < inputs.size()) {
        waiting[inputs[checked].owner].emplace_back(id, checked);
        continue;
      }
      order.push_back(id);
      is_done[id] = true;
      if (waiting.empty()) continue;
      if (const auto entry = waiting.extract(id)) {
        for (const Waiter& waiter : entry.mapped()) woken.push(waiter);
      }
    }
  }
  return order;
}

}  // namespace

uint16_t NodeTable::bit_of(std::string_view name) { return hash_of_text(name) % nr_name_bits; }

NodeTable::Digest NodeTable::digest_of(const Operator& op) {
  const std::string_view name = op.describe().name;
  return {hash_combine(hash_of_text(name), op.hash()), bit_of(name), bit_of(op.title())};
}

uint64_t NodeTable::hash_of(const Digest& digest, const SymbolVarArray& inputs) {
  uint64_t hash = digest.hash;
  for (const SymbolVar input : inputs) hash = hash_combine(hash, input->id());
  return hash;
}

void NodeTable::enter(std::vector<PureNode>& places, PureNode node) {
  const size_t mask = places.size() - 1;
  size_t place = node.hash & mask;
  while (places[place].id != PureNode::none) place = (place + 1) & mask;
  places[place] = node;
}

void NodeTable::make_room() {
  if (2 * nodes_.size() < pure_nodes_.size()) return;
  const size_t room = std::max<size_t>(4, 2 * nodes_.size());
  nodes_.reserve(room);
  rows_.reserve(room);
  digests_.reserve(room);
  std::vector<PureNode> places(2 * room);
  for (const PureNode node : pure_nodes_) {
    if (node.id != PureNode::none) enter(places, node);
  }
  pure_nodes_ = std::move(places);
}

void NodeTable::add(const OperatorNode& node, const Digest& digest, uint64_t hash) {
  GRAFT_CHECK(node.outputs().back()->id() < PureNode::none, "the graph has too many variables");
  const Traits traits = node.op().traits();
  const Row row{node.sequence(),
                edges_.size(),
                static_cast<Id>(node.inputs().size()),
                static_cast<Id>(node.output()->id()),
                static_cast<Id>(node.outputs().size()),
                traits.dynamic_shapes};
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const SymbolVar input = node.input(i);
    edges_.push_back(
        {static_cast<Id>(input->id()), static_cast<Id>(input.owner().id()), node.op().use(i)});
  }
  make_room();
  nodes_.push_back(&node);
  rows_.push_back(row);
  digests_.push_back(digest);
  names_[digest.name_bit] = true;
  names_[digest.title_bit] = true;
  if (traits.is_pure())
    enter(pure_nodes_, {static_cast<uint32_t>(hash), static_cast<Id>(node.id())});
}

const OperatorNode* NodeTable::find(uint64_t hash, const Operator& op,
                                    const SymbolVarArray& inputs) const {
  if (pure_nodes_.empty()) return nullptr;
  const size_t mask = pure_nodes_.size() - 1;
  const auto low = static_cast<uint32_t>(hash);
  for (size_t at = low & mask; pure_nodes_[at].id != PureNode::none; at = (at + 1) & mask) {
    if (pure_nodes_[at].hash != low) continue;
    const OperatorNode& node = *nodes_[pure_nodes_[at].id];
    if (node.inputs() == inputs && hash_of(digests_[node.id()], inputs) == hash &&
        node.type_name() == op.describe().name && (&node.op() == &op || op.same_as(node.op()))) {
      return &node;
    }
  }
  return nullptr;
}

std::vector<const OperatorNode*> NodeTable::nodes(std::span<const Id> ids) const {
  std::vector<const OperatorNode*> found;
  found.reserve(ids.size());
  for (const Id id : ids) found.push_back(nodes_[id]);
  return found;
}

std::vector<Id> NodeTable::order(const SymbolVarArray& vars) const {
  std::vector<Id> ids = ancestors_of(*this, vars);
  const auto sequence = [&](Id id) { return rows_[id].sequence; };
  // A node's inputs have smaller ids. After a clone, the order is that of the ids already.
  if (std::ranges::is_sorted(ids, {}, sequence)) return ids;
  std::ranges::stable_sort(ids, {}, sequence);
  return after_their_inputs(*this, ids);
}

}  // namespace graft
