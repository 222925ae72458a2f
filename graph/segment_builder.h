// The memory and the steps of a segment that is being planned.
#pragma once

#include "graft/graph/plan.h"

namespace graft {

class SegmentBuilder {
 public:
  /// With `poison`, the arena is filled with NaN wherever it holds nothing that may be read.
  explicit SegmentBuilder(bool poison);

  Segment& segment() { return *segment_; }
  Buffer& buffer(size_t index) { return buffers_[index]; }
  size_t add_buffer(Buffer buffer);
  size_t add_arena_buffer(size_t bytes, size_t position);
  /// An arena buffer that others, which are written already, will be nested in.
  size_t add_whole(size_t bytes, size_t position);
  /// Makes the arena buffer `part` a range of another, for the steps so far too.
  void nest(size_t part, StepOperand inside);
  /// The same memory, in terms of a buffer that is not nested.
  StepOperand resolved(StepOperand operand) const;

  /// Adds a kernel whose inputs are packed already, and gives it its workspace. An operand may have
  /// a pitch, now or through `nest`, only if the kernel takes one.
  void add_step(size_t position, dnn::Kernel kernel, std::span<const StepOperand> inputs,
                std::span<const StepOperand> outputs, Segment::StepInfo info, Slot state = 0);

  /// Places the buffers. After that, `place` and `buffer` give their final addresses.
  void finish();
  Place place(StepOperand operand) const;
  std::shared_ptr<Segment> take() { return std::move(segment_); }

 private:
  void append(Segment::Step step, Segment::StepInfo info, std::span<const StepOperand> inputs,
              std::span<const StepOperand> outputs, StepOperand workspace, StepOperand state);
  void poison(size_t buffer);
  void poison_dead(size_t position);
  void place_arena();
  void set_pitches();
  void guard_steps();

  std::shared_ptr<Segment> segment_ = std::make_shared<Segment>();
  std::vector<Buffer> buffers_{1};
  std::vector<StepOperand> operands_;
  bool poisons_;
  // Arena buffers that have been written, and not yet poisoned again.
  std::vector<size_t> written_;
};

}  // namespace graft
