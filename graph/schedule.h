// What all plans of an executable have in common: the order of the nodes, and who needs what when.
#pragma once

#include "graft/graph/network.h"
#include "graft/graph/operator.h"

namespace graft {

/// A plan gives addresses as offsets from the entries of a table, which each context fills in.
using Slot = uint32_t;
/// Its entry is 0, so the offset is the address.
inline constexpr Slot absolute_slot = 0;
inline constexpr Slot arena_slot = 1;
inline constexpr Slot first_input_slot = 2;

struct Schedule {
  struct Node {
    const OperatorNode* node;
    Traits traits;
    /// False if only its outputs' shapes matter.
    bool runs = false;
    /// Some shape rule reads what follows from its outputs.
    bool feeds_value = false;
    /// Of its state, or of the first of its outputs if their shapes are dynamic.
    Slot slot = absolute_slot;
  };

  struct Var {
    /// The position of the last node that reads its elements, and of the last that has it as input.
    size_t last_read = 0;
    size_t last_mention = 0;
    /// Its elements are needed; or at least its shape.
    bool is_needed = false;
    bool is_mentioned = false;
    /// An input of some node whose use of it is `Use::Value`.
    bool is_value = false;
    /// A parameter that some node updates.
    bool is_updated = false;
    /// Of an input or a parameter.
    Slot slot = absolute_slot;
    /// The outputs of the network that it is.
    std::vector<size_t> outputs;
  };

  /// What each run needs of one, without a visit to its node.
  struct Parameter {
    SymbolVar var;
    Weight* weight;
    bool is_updated = false;
  };

  explicit Schedule(const Network& network);

  const Var& operator[](SymbolVar var) const { return vars[var->id()]; }
  bool is_parameter(Slot slot) const {
    return slot >= first_parameter_slot && slot - first_parameter_slot < parameters.size();
  }

  /// All but inputs, constants and parameters. An update follows the readers of the old value.
  std::vector<Node> nodes;
  /// By `VarNode::id`.
  std::vector<Var> vars;
  /// In the order of their slots.
  std::vector<Parameter> parameters;
  Slot first_output_slot = 0;
  Slot first_parameter_slot = 0;
  /// Packed copies of parameters take the slots from here on.
  Slot nr_slots = 0;

 private:
  void order_nodes(const Network& network);
  void find_needs(const Network& network);
  void assign_slots(const Network& network);
};

}  // namespace graft
