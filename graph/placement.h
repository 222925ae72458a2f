// Where the variables of a segment lie, while it is planned.
#pragma once

#include <deque>
#include <unordered_map>

#include "graft/graph/handover.h"
#include "graft/graph/id_map.h"

namespace graft {

class Placement {
 public:
  using Vars = std::span<PlannedVar* const>;

  /// `position` is the planner's place in the schedule, and moves on. `previous` is null for the
  /// first segment.
  Placement(const Schedule& schedule, SegmentBuilder& builder, const size_t& position,
            const Boundary* previous, int threads);

  /// Enters a variable that has no memory yet.
  PlannedVar& describe(SymbolVar var, const TensorLayout& layout);
  void locate(PlannedVar& var, StepOperand operand);
  void make_known(PlannedVar& var, HostTensorND tensor);
  /// Constants, parameters and what earlier segments left enter a segment when a node first
  /// mentions them.
  PlannedVar& get(SymbolVar var);
  /// Gets a variable that has just been placed into the outputs of the network that it is.
  void deliver(PlannedVar& var);

  /// The variable as an operand that may have a pitch between rows of `row` elements, or with 0
  /// none. One that lies otherwise is copied first.
  StepOperand use(PlannedVar& var, int64_t row = 0);

  /// The memory of an input that `output` may take.
  std::optional<StepOperand> overwritable(const dnn::Kernel& kernel, Vars inputs,
                                          const PlannedVar& output);
  /// Moves whatever is still needed of a parameter's old value, by later nodes or as one of
  /// `operands`, into the arena. Gives the parameter's own memory.
  StepOperand prepare_update(SymbolVar parameter, Vars operands);

  void view(const View& view, PlannedVar& whole);
  void split(const Partition& partition, PlannedVar& whole);
  /// False, with nothing done, if the partition's own kernel does as well.
  bool join(const Partition& partition, Vars parts);

  /// Has the builder place the buffers. Unless the schedule is at its end, gives what later nodes
  /// need.
  std::shared_ptr<const LiveTensors> finish();

 private:
  const OperatorNode& node() const { return *schedule_.nodes[position_].node; }
  PlannedVar& enter(PlannedVar var);
  StepOperand use_as_rows(PlannedVar& var, size_t rows);
  void copy(const OperatorNode& reason, PlannedVar& var, StepOperand target);
  void move_to_arena(const OperatorNode& reason, PlannedVar& var);
  bool can_nest(const PlannedVar& part, size_t rows);

  const Schedule& schedule_;
  SegmentBuilder& builder_;
  const size_t& position_;
  int threads_;
  std::deque<PlannedVar> vars_;
  IdMap<PlannedVar> by_id_;
  Handover handover_;
  // The variables that lie in each parameter's memory, by its slot.
  std::unordered_map<Slot, std::vector<PlannedVar*>> aliases_;
};

}  // namespace graft
