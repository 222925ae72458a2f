#include "graft/graph/arena_guards.h"

#include <sanitizer/asan_interface.h>

namespace graft {

void guard_arena(Segment::Step& step, size_t arena_bytes, std::vector<GuardedOperand> operands) {
  if (operands.empty()) return;
  step.run = [run = std::move(step.run), nr_inputs = step.nr_inputs, nr_outputs = step.nr_outputs,
              arena_bytes, operands = std::move(operands)](const dnn::KernelArgs& args) {
    const size_t first = operands[0].index;
    const void* address = args.workspace;
    if (first < nr_inputs + nr_outputs) {
      address = first < nr_inputs ? args.inputs[first] : args.outputs[first - nr_inputs];
    }
    const auto open = [&](const std::byte* start) {
      ASAN_UNPOISON_MEMORY_REGION(start, arena_bytes);
    };
    const std::unique_ptr<const std::byte, decltype(open)> arena(
        static_cast<const std::byte*>(address) - operands[0].offset, open);
    ASAN_POISON_MEMORY_REGION(arena.get(), arena_bytes);
    for (const GuardedOperand& operand : operands) {
      ASAN_UNPOISON_MEMORY_REGION(arena.get() + operand.buffer_offset, operand.buffer_bytes);
    }
    run(args);
  };
}

}  // namespace graft
