#include "graft/graph/segment_builder.h"

#include <algorithm>
#include <cstring>

#include "graft/dnn/thread_pool.h"
#include "graft/graph/arena.h"

namespace graft {
namespace {

// What a step takes beyond what its kernel declares: its closure, and the headers and gaps that the
// allocator adds.
constexpr size_t typical_closure_bytes = 1280;

}  // namespace

SegmentBuilder::SegmentBuilder(bool poison) : poisons_(poison) {}

size_t SegmentBuilder::add_buffer(Buffer buffer) {
  buffers_.push_back(std::move(buffer));
  return buffers_.size() - 1;
}

size_t SegmentBuilder::add_arena_buffer(size_t bytes, size_t position) {
  if (bytes == 0) return 0;
  const size_t index =
      add_buffer({.place = {arena_slot}, .bytes = bytes, .first = position, .last = position});
  if (poisons_) {
    poison(index);
    written_.push_back(index);
  }
  return index;
}

void SegmentBuilder::append(Segment::Step step, Segment::StepInfo info,
                            std::span<const Operand> inputs, std::span<const Operand> outputs,
                            Operand workspace, Operand state) {
  operands_.insert(operands_.end(), inputs.begin(), inputs.end());
  operands_.insert(operands_.end(), outputs.begin(), outputs.end());
  operands_.push_back(workspace);
  operands_.push_back(state);
  segment_->most_places = std::max(segment_->most_places, inputs.size() + outputs.size() + 2);
  segment_->held_bytes += typical_closure_bytes + info.outputs.size() * sizeof(TensorLayout);
  segment_->steps.push_back(std::move(step));
  segment_->infos.push_back(std::move(info));
}

void SegmentBuilder::poison(size_t buffer) {
  const auto fill = [bytes = buffers_[buffer].bytes](const dnn::KernelArgs& args) {
    std::memset(args.outputs[0], 0xff, bytes);
  };
  const Operand target{buffer};
  append({fill, 0, 1}, {}, {}, {&target, 1}, {}, {});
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

void SegmentBuilder::add_step(size_t position, dnn::Kernel kernel, std::span<const Operand> inputs,
                              std::span<const Operand> outputs, Segment::StepInfo info,
                              Slot state) {
  if (poisons_) poison_dead(position);
  const Operand workspace{add_arena_buffer(kernel.workspace_bytes, position)};
  Operand state_operand;
  if (kernel.state_bytes > 0) {
    state_operand.buffer = add_buffer({.place = {state}});
    segment_->states.emplace_back(state, kernel.state_bytes);
  }
  segment_->held_bytes += kernel.held_bytes;
  Segment::Step step{std::move(kernel.run), static_cast<uint32_t>(inputs.size()),
                     static_cast<uint32_t>(outputs.size())};
  append(std::move(step), std::move(info), inputs, outputs, workspace, state_operand);
}

void SegmentBuilder::add_copy(size_t position, const OperatorNode& node, Operand from, Operand to,
                              const TensorLayout& layout, int threads) {
  const auto bytes = static_cast<int64_t>(layout.bytes());
  if (bytes == 0) return;
  const auto copy = [bytes,
                     pieces = dnn::threads_for(threads, bytes / 16)](const dnn::KernelArgs& args) {
    dnn::parallel_ranges(pieces, bytes, [&](int64_t begin, int64_t end, int /*piece*/) {
      std::memcpy(args.output<char>(0) + begin, args.input<char>(0) + begin, end - begin);
    });
  };
  add_step(position, {.run = copy}, {&from, 1}, {&to, 1},
           {.node = &node, .algorithm = "copy", .bytes = 2 * layout.bytes(), .outputs = {layout}});
}

Place SegmentBuilder::place(Operand operand) const {
  const Buffer& buffer = buffers_[operand.buffer];
  const uintptr_t start = buffer.tensor != nullptr
                              ? reinterpret_cast<uintptr_t>(buffer.tensor->raw_ptr())
                              : buffer.place.offset;
  return {buffer.place.slot, start + operand.offset};
}

void SegmentBuilder::finish() {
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

  std::vector<bool> is_kept(buffers_.size());
  segment_->places.reserve(operands_.size());
  for (const Operand& operand : operands_) {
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
