#include "graft/graph/segment_builder.h"

#include <algorithm>
#include <cstring>

#include "graft/graph/arena.h"
#include "graft/graph/arena_guards.h"

namespace graft {
namespace {

// What a step takes beyond what its kernel declares: its closure, and the headers and gaps that the
// allocator adds.
constexpr size_t typical_closure_bytes = 1280;

// Fills `rows` rows, as many bytes apart as the output's pitch says, with NaN.
auto poisoner(size_t bytes, size_t rows) {
  return [row_bytes = bytes / rows, rows](const dnn::KernelArgs& args) {
    for (size_t row = 0; row < rows; ++row) {
      std::memset(args.output<std::byte>(0) + row * args.output_pitch, 0xff, row_bytes);
    }
  };
}

}  // namespace

SegmentBuilder::SegmentBuilder(bool poison) : poisons_(poison) {}

size_t SegmentBuilder::add_buffer(Buffer buffer) {
  buffers_.push_back(std::move(buffer));
  return buffers_.size() - 1;
}

size_t SegmentBuilder::add_whole(size_t bytes, size_t position) {
  const size_t index =
      add_buffer({.place = {arena_slot}, .bytes = bytes, .first = position, .last = position});
  if (poisons_) written_.push_back(index);
  return index;
}

size_t SegmentBuilder::add_arena_buffer(size_t bytes, size_t position) {
  if (bytes == 0) return 0;
  const size_t index = add_whole(bytes, position);
  if (poisons_) poison(index);
  return index;
}

void SegmentBuilder::nest(size_t part, StepOperand inside) {
  Buffer& own = buffers_[part];
  Buffer& whole = buffers_[inside.buffer];
  whole.first = std::min(whole.first, own.first);
  whole.last = std::max(whole.last, own.last);
  own.place = {};
  own.inside = inside;
}

StepOperand SegmentBuilder::resolved(StepOperand operand) const {
  while (buffers_[operand.buffer].inside.buffer != 0) {
    const StepOperand& inside = buffers_[operand.buffer].inside;
    operand.buffer = inside.buffer;
    operand.offset += inside.offset;
    if (inside.pitch == 0) continue;
    operand.pitch = inside.pitch;
    operand.rows = inside.rows;
  }
  return operand;
}

void SegmentBuilder::append(Segment::Step step, Segment::StepInfo info,
                            std::span<const StepOperand> inputs,
                            std::span<const StepOperand> outputs, StepOperand workspace,
                            StepOperand state) {
  operands_.insert(operands_.end(), inputs.begin(), inputs.end());
  operands_.insert(operands_.end(), outputs.begin(), outputs.end());
  operands_.push_back(workspace);
  operands_.push_back(state);
  segment_->most_places = std::max(segment_->most_places, inputs.size() + outputs.size() + 2);
  segment_->held_bytes += typical_closure_bytes + info.outputs.size() * sizeof(TensorLayout);
  segment_->steps.push_back(std::move(step));
  segment_->infos.push_back(std::move(info));
}

// The step gets its function once it is known how the buffer lies.
void SegmentBuilder::poison(size_t buffer) {
  const StepOperand target{buffer};
  append({nullptr, 0, 1}, {}, {}, {&target, 1}, {}, {});
}

// Fills what died before `position`.
void SegmentBuilder::poison_dead(size_t position) {
  std::erase_if(written_, [&](size_t index) {
    if (buffers_[index].place.slot != arena_slot) return true;
    if (buffers_[index].last >= position) return false;
    // Keeping it alive until now stops a later buffer from taking its memory before the fill.
    buffers_[index].last = position;
    poison(index);
    return true;
  });
}

void SegmentBuilder::add_step(size_t position, dnn::Kernel kernel,
                              std::span<const StepOperand> inputs,
                              std::span<const StepOperand> outputs, Segment::StepInfo info,
                              Slot state) {
  if (poisons_) poison_dead(position);
  const StepOperand workspace{add_arena_buffer(kernel.workspace_bytes, position)};
  StepOperand state_operand;
  if (kernel.state_bytes > 0) {
    state_operand.buffer = add_buffer({.place = {state}});
    segment_->states.emplace_back(state, kernel.state_bytes);
  }
  segment_->held_bytes += kernel.held_bytes;
  Segment::Step step{std::move(kernel.run), static_cast<uint32_t>(inputs.size()),
                     static_cast<uint32_t>(outputs.size())};
  append(std::move(step), std::move(info), inputs, outputs, workspace, state_operand);
}

Place SegmentBuilder::place(StepOperand operand) const {
  operand = resolved(operand);
  const Buffer& buffer = buffers_[operand.buffer];
  const uintptr_t start = buffer.tensor != nullptr
                              ? reinterpret_cast<uintptr_t>(buffer.tensor->raw_ptr())
                              : buffer.place.offset;
  return {buffer.place.slot, start + operand.offset};
}

void SegmentBuilder::place_arena() {
  std::vector<ArenaBlock> blocks;
  for (const Buffer& buffer : buffers_) {
    if (buffer.place.slot != arena_slot) continue;
    blocks.push_back(
        {buffer.bytes, buffer.first, buffer.last, buffer.place.offset, buffer.is_carried});
  }
  const ArenaSize size = place_blocks(blocks);
  segment_->arena_bytes = size.bytes;
  segment_->live_bytes_bound = size.live_bytes_bound;
  auto block = blocks.begin();
  for (Buffer& buffer : buffers_) {
    if (buffer.place.slot == arena_slot) buffer.place.offset = block++->offset;
  }
}

void SegmentBuilder::set_pitches() {
  const StepOperand* operands = operands_.data();
  for (size_t i = 0; i < segment_->steps.size(); ++i) {
    Segment::Step& step = segment_->steps[i];
    const StepOperand input = step.nr_inputs > 0 ? resolved(operands[0]) : StepOperand();
    const StepOperand output = resolved(operands[step.nr_inputs]);
    step.input_pitch = static_cast<int64_t>(input.pitch / input.element_size);
    step.output_pitch = static_cast<int64_t>(output.pitch / output.element_size);
    const size_t rows = segment_->infos[i].output_rows = output.pitch != 0 ? output.rows : 1;
    if (!step.run) step.run = poisoner(buffers_[operands->buffer].bytes, rows);
    operands += step.nr_inputs + step.nr_outputs + 2;
  }
}

void SegmentBuilder::guard_steps() {
  const StepOperand* operands = operands_.data();
  for (Segment::Step& step : segment_->steps) {
    std::vector<GuardedOperand> guarded;
    for (size_t i = 0; i <= step.nr_inputs + step.nr_outputs; ++i) {
      const Buffer& buffer = buffers_[resolved(operands[i]).buffer];
      if (buffer.place.slot != arena_slot) continue;
      guarded.push_back({i, place(operands[i]).offset, buffer.place.offset, buffer.bytes});
    }
    guard_arena(step, segment_->arena_bytes, std::move(guarded));
    operands += step.nr_inputs + step.nr_outputs + 2;
  }
}

void SegmentBuilder::finish() {
  // A whole comes after its parts, so this leaves none more than one step from its memory.
  for (size_t i = buffers_.size(); i-- > 0;) buffers_[i].inside = resolved(buffers_[i].inside);
  place_arena();
  set_pitches();
  if (is_address_sanitized) guard_steps();
  std::vector<bool> is_kept(buffers_.size());
  segment_->places.reserve(operands_.size());
  for (const StepOperand& operand : operands_) {
    segment_->places.push_back(place(operand));
    const auto& owner = buffers_[operand.buffer].owner;
    if (owner == nullptr || is_kept[operand.buffer]) continue;
    is_kept[operand.buffer] = true;
    segment_->tensors.push_back(owner);
    segment_->held_bytes += sizeof(HostTensorND) + owner->bytes();
  }
  segment_->held_bytes += sizeof(Segment) + operands_.size() * sizeof(Place) +
                          segment_->steps.capacity() * sizeof(Segment::Step) +
                          segment_->infos.capacity() * sizeof(Segment::StepInfo);
}

}  // namespace graft
