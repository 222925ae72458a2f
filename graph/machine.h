// The memory that a context runs segments in, and the loop that runs them.
#pragma once

#include "graft/graph/context.h"
#include "graft/graph/pages.h"
#include "graft/graph/plan.h"

namespace graft {

class Machine {
 public:
  using Observer = std::function<void(const StepReport&)>;

  explicit Machine(const Schedule& schedule);

  void set_slot(Slot slot, const void* memory) {
    slots_[slot] = reinterpret_cast<uintptr_t>(memory);
  }
  void* address(Place place) const;

  /// Takes the parameters' addresses, and tells those that a run updates that they change.
  void begin_run();
  /// The slots of the inputs and of the segment's outputs must be set. Unless `is_first`, the arena
  /// keeps its content. The caller holds a `KernelFloatMode`.
  void run(const Segment& segment, bool is_first, int threads, const Observer& observer);

  void copy_state_from(const Machine& other);
  void clear_state();
  void free_arena();

 private:
  // The state of a kernel, or a packed copy of a parameter.
  struct Block {
    std::shared_ptr<std::byte> memory;
    size_t bytes = 0;
    uint64_t version = 0;
  };

  Block& block(Slot slot, size_t bytes);
  void pack_parameters(const Segment& segment, int threads);
  void report(const Segment& segment, size_t step, std::chrono::steady_clock::time_point start,
              const Observer& observer);

  const Schedule* schedule_;
  std::vector<uintptr_t> slots_;
  std::vector<Block> blocks_;
  GrowingBlock arena_;
  // The addresses of the running step.
  std::vector<void*> pointers_;
  std::vector<const Segment::ParameterPacking*> stale_;
};

}  // namespace graft
