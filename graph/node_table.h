// What sweeps over a whole graph need of its nodes, in dense arrays. The nodes themselves lie all
// over the heap, and in a large graph each one that is touched is a miss of the cache.
#pragma once

#include <bitset>

#include "graft/graph/graph.h"
#include "graft/graph/operator.h"

namespace graft {

class NodeTable {
 public:
  using Id = uint32_t;

  /// What is worked out once for an operator, and passed on to the copies of its node.
  struct Digest {
    uint64_t hash;
    uint16_t name_bit;
    uint16_t title_bit;
  };

  struct Edge {
    Id var;
    Id owner;
    Use use;
  };

  struct Row {
    size_t sequence;
    size_t first_edge;
    Id nr_inputs;
    /// A node's outputs have consecutive ids.
    Id first_var;
    Id nr_outputs;
    bool has_dynamic_shapes;
  };

  static Digest digest_of(const Operator& op);
  /// Of a node of that operator with these inputs.
  static uint64_t hash_of(const Digest& digest, const SymbolVarArray& inputs);

  /// Enters the graph's latest node, or throws and leaves the table as it was.
  void add(const OperatorNode& node, const Digest& digest, uint64_t hash);
  /// A pure node that may stand for a new one, or null.
  const OperatorNode* find(uint64_t hash, const Operator& op, const SymbolVarArray& inputs) const;

  /// All of these are by `OperatorNode::id`.
  std::span<const OperatorNode* const> nodes() const { return nodes_; }
  const Row& row(Id id) const { return rows_[id]; }
  const Digest& digest(Id id) const { return digests_[id]; }
  std::span<const Edge> inputs(Id id) const {
    return {edges_.data() + rows_[id].first_edge, rows_[id].nr_inputs};
  }

  std::vector<const OperatorNode*> nodes(std::span<const Id> ids) const;
  /// The nodes that `vars` need, each after its inputs and otherwise by `OperatorNode::sequence`.
  std::vector<Id> order(const SymbolVarArray& vars) const;

  /// False only if no node's operator has this name or title.
  bool may_hold(std::string_view name) const { return names_[bit_of(name)]; }

 private:
  // Open addressing. A place is free while its `id` is `none`.
  struct PureNode {
    static constexpr Id none = UINT32_MAX;

    uint32_t hash = 0;
    Id id = none;
  };

  static constexpr size_t nr_name_bits = 1024;

  static uint16_t bit_of(std::string_view name);
  static void enter(std::vector<PureNode>& places, PureNode node);
  void make_room();

  std::vector<const OperatorNode*> nodes_;
  std::vector<Row> rows_;
  std::vector<Digest> digests_;
  std::vector<Edge> edges_;
  // Its size is a power of two, and at least twice the number of nodes.
  std::vector<PureNode> pure_nodes_;
  std::bitset<nr_name_bits> names_;
};

/// For a sweep that has come to `items[place]`: asks for the memory of the nodes a little further
/// on, each hop of their pointers a few steps after the one before.
template <class Items, class Projection = std::identity>
void look_ahead(const Items& items, size_t place, const Projection& node_of = {}) {
  constexpr size_t hop = 4;
  if (place + 3 * hop >= std::size(items)) return;
  const auto ahead = [&](size_t hops) -> const OperatorNode* {
    return std::invoke(node_of, items[place + hops * hop]);
  };
  const auto fetch = []<class T>(const T* object) {
    const auto* bytes = reinterpret_cast<const char*>(object);
    for (size_t at = 0; at < sizeof(T); at += 64) __builtin_prefetch(bytes + at);
    __builtin_prefetch(bytes + sizeof(T) - 1);
  };
  fetch(ahead(3));
  __builtin_prefetch(&ahead(2)->op());
  __builtin_prefetch(ahead(2)->inputs().data());
  __builtin_prefetch(ahead(2)->outputs().data());
  fetch(ahead(1)->outputs().front().node());
  const VarNode& next = *std::invoke(node_of, items[place + 2])->outputs().front().node();
  __builtin_prefetch(next.names().data());
}

}  // namespace graft
