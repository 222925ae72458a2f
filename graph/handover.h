// The tensors that live across the ends of segments.
//
// A segment takes over only the variables that its nodes mention, and records only what it changes.
// The rest it leaves to the records of the segments before it, so a training step through many `If`
// nodes does not list all its activations at each of them. Those records are borrowed: a segment is
// continued only by a context that holds all the segments before it.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "graft/graph/segment_builder.h"

namespace graft {

class Handover {
 public:
  /// `previous` is null for the first segment.
  Handover(const Schedule& schedule, SegmentBuilder& builder, const Boundary* previous);

  /// The variable as an earlier segment left it, in a buffer of this one; or nothing. Each variable
  /// is taken at most once.
  std::optional<PlannedVar> take(SymbolVar var);
  /// Among these are all that earlier segments left in the memory of the parameter with this slot.
  SymbolVarArray aliases_of(Slot slot) const;

  /// Keeps the arena's buffers away from all that has not been taken. Comes after the last `take`,
  /// and before the builder finishes.
  void reserve_the_rest();
  /// What the nodes from `position` on need: of this segment's `vars`, and of what was not taken.
  /// The builder has finished.
  std::shared_ptr<const LiveTensors> pass_on(const std::deque<PlannedVar>& vars, size_t position);

  /// Bytes of the arena.
  struct Range {
    size_t begin;
    size_t end;
  };

 private:
  // A buffer of this segment that came from an earlier one, or goes to a later one.
  struct Shared {
    // What all segments know it by.
    size_t number;
    // Those that lie in it, and are not this segment's at the moment.
    size_t nr_vars;
  };

  void pass_var(const PlannedVar& var, size_t position, LiveTensors& live);
  void pass_buffers(LiveTensors& live);

  const Schedule& schedule_;
  SegmentBuilder& builder_;
  const LiveTensors* earlier_;
  // By the builder's index.
  std::map<size_t, Shared> shared_;
  // The builder's indices of the buffers that were taken, by number.
  std::unordered_map<size_t, size_t> indices_;
  std::vector<Range> reserved_;
};

}  // namespace graft
