// The memory and the steps of a segment that is being planned.
#pragma once

#include "graft/graph/plan.h"

namespace graft {

class SegmentBuilder {
 public:
  /// A range of a buffer, whose place may still change.
  struct Operand {
    size_t buffer = 0;
    size_t offset = 0;
  };

  /// With `poison`, the arena is filled with NaN wherever it holds nothing that may be read.
  explicit SegmentBuilder(bool poison);

  Segment& segment() { return *segment_; }
  Buffer& buffer(size_t index) { return buffers_[index]; }
  size_t add_buffer(Buffer buffer);
  size_t add_arena_buffer(size_t bytes, size_t position);

  /// Adds a kernel whose inputs are packed already, and gives it its workspace.
  void add_step(size_t position, dnn::Kernel kernel, std::span<const Operand> inputs,
                std::span<const Operand> outputs, Segment::StepInfo info, Slot state = 0);
  void add_copy(size_t position, const OperatorNode& node, Operand from, Operand to,
                const TensorLayout& layout, int threads);

  /// Places the buffers. After that, `place` and `buffer` give their final addresses.
  void finish();
  Place place(Operand operand) const;
  std::shared_ptr<Segment> take() { return std::move(segment_); }

 private:
  void append(Segment::Step step, Segment::StepInfo info, std::span<const Operand> inputs,
              std::span<const Operand> outputs, Operand workspace, Operand state);
  void poison(size_t buffer);
  void poison_dead(size_t position);

  std::shared_ptr<Segment> segment_ = std::make_shared<Segment>();
  std::vector<Buffer> buffers_{1};
  std::vector<Operand> operands_;
  bool poisons_;
  // Arena buffers that have been written, and not yet poisoned again.
  std::vector<size_t> written_;
};

}  // namespace graft
