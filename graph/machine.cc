#include "graft/graph/machine.h"

#include <algorithm>
#include <cstring>

#include "graft/dnn/row_copy.h"
#include "graft/graph/evaluate.h"
#include "graft/graph/memory.h"
#include "graft/graph/weight_packing.h"

namespace graft {
namespace {

using Clock = std::chrono::steady_clock;

// With this many steps, their closures and small operands no longer stay in the cache from one run
// to the next.
constexpr size_t fewest_prefetched_steps = 2048;

// Asks for the memory of each step a little before its turn.
class Prefetcher {
 public:
  Prefetcher(const Machine& machine, const Segment& segment)
      : machine_(machine), place_(segment.places.data()) {
    if (segment.steps.size() < fewest_prefetched_steps) return;
    rest_ = segment.steps;
    for (int i = 0; i < steps_ahead; ++i) advance();
  }

  void advance() {
    if (rest_.empty()) return;
    const Segment::Step& step = rest_.front();
    // A `std::function` starts with the address of a closure on the heap. With a small closure this
    // is no address, and a prefetch does not mind.
    const char* closure = nullptr;
    std::memcpy(static_cast<void*>(&closure), static_cast<const void*>(&step.run), sizeof closure);
    for (size_t at = 0; at < closure_bytes; at += 64) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(closure) + at));
    }
    const size_t count = step.nr_inputs + step.nr_outputs;
    for (size_t i = 0; i < count; ++i) __builtin_prefetch(machine_.address(place_[i]));
    place_ += count + 2;
    rest_ = rest_.subspan(1);
  }

 private:
  static constexpr int steps_ahead = 6;
  static constexpr size_t closure_bytes = 256;

  const Machine& machine_;
  std::span<const Segment::Step> rest_;
  const Place* place_;
};

}  // namespace

Machine::Machine(const Schedule& schedule) : schedule_(&schedule), slots_(schedule.nr_slots) {}

void* Machine::address(Place place) const {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the absolute slot has no pointer to start from.
  return reinterpret_cast<void*>(slots_[place.slot] + place.offset);
}

void Machine::begin_run() {
  Slot slot = schedule_->first_parameter_slot;
  for (const auto& [var, weight, is_updated] : schedule_->parameters) {
    GRAFT_CHECK(!weight->is_shared_with_user() || weight->value().layout() == weight->layout(),
                "expected the parameter ", quote(var.name()), " to stay ", weight->layout(),
                ", got ", weight->value().layout());
    set_slot(slot++, weight->value().raw_ptr());
  }
  // Apart, since each atomic step would make the loop above wait for its misses one by one.
  for (const auto& [var, weight, is_updated] : schedule_->parameters) {
    if (is_updated) weight->mark_changed();
  }
}

Machine::Block& Machine::block(Slot slot, size_t bytes) {
  if (slot >= blocks_.size()) blocks_.resize(slot + 1);
  if (slot >= slots_.size()) slots_.resize(slot + 1);
  Block& block = blocks_[slot];
  if (block.bytes != bytes) {
    block = {allocate(bytes), bytes};
    std::memset(block.memory.get(), 0, bytes);
    set_slot(slot, block.memory.get());
  }
  return block;
}

void Machine::free_arena() { arena_ = {}; }

void Machine::pack_parameters(const Segment& segment, int threads) {
  stale_.clear();
  for (const Segment::ParameterPacking& entry : segment.parameter_packings) {
    if (block(entry.slot, entry.packing.bytes).version != entry.weight->version())
      stale_.push_back(&entry);
  }
  if (stale_.empty()) return;
  pack_in_parallel(stale_.size(), threads, [this](size_t i) {
    const Segment::ParameterPacking* entry = stale_[i];
    const uint64_t version = entry->weight->version();
    entry->packing.pack(entry->weight->value().raw_ptr(), address({entry->slot}));
    blocks_[entry->slot].version = version;
  });
}

void Machine::report(const Segment& segment, size_t step, Clock::time_point start,
                     const Observer& observer) {
  const Clock::duration duration = Clock::now() - start;
  const Segment::StepInfo& info = segment.infos[step];
  if (info.node == nullptr) return;
  std::vector<TensorView> outputs;
  for (const TensorLayout& layout : info.outputs) {
    outputs.push_back({pointers_[segment.steps[step].nr_inputs + outputs.size()], layout});
  }
  // Observers get contiguous tensors.
  HostTensorND gathered;
  if (const int64_t pitch = segment.steps[step].output_pitch; pitch != 0) {
    const TensorLayout& layout = info.outputs[0];
    void* target = gathered.resize(layout, layout.dtype).raw_ptr();
    dnn::row_copy(layout, info.output_rows, 1)
        .run({.inputs = &outputs[0].data, .outputs = &target, .input_pitch = pitch});
    outputs[0].data = target;
  }
  observer(
      {*info.node, info.algorithm, info.flops, info.bytes, start, duration, outputs, info.is_int8});
}

void Machine::run(const Segment& segment, bool is_first, int threads, const Observer& observer) {
  pack_constants(segment, threads);
  pack_parameters(segment, threads);
  arena_.grow(segment.arena_bytes, !is_first);
  set_slot(arena_slot, arena_.data());
  for (const auto& [slot, bytes] : segment.states) block(slot, bytes);
  if (pointers_.size() < segment.most_places) pointers_.resize(segment.most_places);

  const bool is_observed = observer != nullptr;
  void** pointers = pointers_.data();
  const Place* place = segment.places.data();
  const Segment::Step* stoppable_end = segment.steps.data();
  if (can_be_stopped()) stoppable_end += std::min(segment.first_update, segment.steps.size());
  Prefetcher prefetcher(*this, segment);
  for (const Segment::Step& step : segment.steps) {
    prefetcher.advance();
    if (&step < stoppable_end) check_stop();
    const size_t count = step.nr_inputs + step.nr_outputs;
    for (size_t i = 0; i < count + 2; ++i) pointers[i] = address(*place++);
    const Clock::time_point start = is_observed ? Clock::now() : Clock::time_point();
    try {
      step.run({pointers, pointers + step.nr_inputs, static_cast<std::byte*>(pointers[count]),
                static_cast<std::byte*>(pointers[count + 1]), step.input_pitch, step.output_pitch});
    } catch (...) {
      rethrow_naming(*segment.infos[&step - segment.steps.data()].node);
    }
    if (is_observed) report(segment, &step - segment.steps.data(), start, observer);
  }
}

void Machine::copy_state_from(const Machine& other) {
  for (Slot slot = 0; slot < std::min<size_t>(other.blocks_.size(), schedule_->nr_slots); ++slot) {
    const Block& state = other.blocks_[slot];
    if (state.bytes == 0) continue;
    std::memcpy(block(slot, state.bytes).memory.get(), state.memory.get(), state.bytes);
  }
}

void Machine::clear_state() {
  for (Slot slot = 0; slot < std::min<size_t>(blocks_.size(), schedule_->nr_slots); ++slot) {
    if (blocks_[slot].bytes > 0) std::memset(blocks_[slot].memory.get(), 0, blocks_[slot].bytes);
  }
}

}  // namespace graft
