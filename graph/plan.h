// Bound kernels and their addresses, for one set of input shapes.
//
// A plan is a chain of segments, and usually only one. A segment ends where the next shape depends
// on data; the one after it is made, and cached, for what then arrives.
#pragma once

#include <atomic>
#include <optional>

#include "graft/graph/limit_checks.h"
#include "graft/graph/packed_weight.h"
#include "graft/graph/schedule.h"
#include "graft/graph/weight.h"

namespace graft {

struct LiveTensors;

struct Place {
  Slot slot = absolute_slot;
  uintptr_t offset = 0;
};

/// A range of a buffer, whose place may still change.
struct StepOperand {
  /// Buffer 0 is no memory at all.
  size_t buffer = 0;
  size_t offset = 0;
  /// Unless 0, the tensor is `rows` rows that start this many bytes apart.
  size_t pitch = 0;
  size_t rows = 1;
  /// What a kernel counts the pitch in.
  size_t element_size = 1;
};

/// A run of memory that one or more variables lie in.
struct Buffer {
  /// In the arena, the offset is chosen when the segment is complete.
  Place place;
  size_t bytes = 0;
  /// The positions in the schedule between which it must keep its content.
  size_t first = 0;
  size_t last = 0;
  /// An earlier segment has placed it.
  bool is_carried = false;
  /// A constant whose memory this is. It may be deferred, so it is asked only for a kernel's sake.
  const HostTensorND* tensor = nullptr;
  /// Keeps `tensor` alive, if that was computed while planning.
  std::shared_ptr<const HostTensorND> owner;
  /// All who use it see this many rows, and would take a pitch between them. 0 while nobody does.
  size_t rows = 0;
  /// Once it has become a part of another buffer: where it lies in that.
  StepOperand inside;
};

/// A variable while a plan is made.
struct PlannedVar {
  SymbolVar var;
  /// Its shape is known. Its tensor, if it has one, lives in the buffer.
  Facts facts;
  size_t bytes = 0;
  StepOperand at;
};

/// How a segment ends when it is not the last.
struct Boundary {
  struct Read {
    SymbolVar var;
    TensorLayout layout;
    Place place;
  };

  /// The node that could not be planned.
  size_t position = 0;
  /// The inputs of `kernel`, or without one the tensors that the node's shape rule waits for.
  std::vector<Read> reads;
  DynamicKernel kernel;
  /// What the rest of the graph still needs.
  std::shared_ptr<const LiveTensors> live;
};

struct Segment {
  struct Step {
    std::function<void(const dnn::KernelArgs&)> run;
    uint32_t nr_inputs;
    uint32_t nr_outputs;
    int64_t input_pitch = 0;
    int64_t output_pitch = 0;
  };

  /// What a warm run does not need to know about a step.
  struct StepInfo {
    /// Null for a step that only poisons memory.
    const OperatorNode* node;
    std::string_view algorithm;
    double flops = 0;
    size_t bytes = 0;
    std::vector<TensorLayout> outputs;
    bool is_int8 = false;
    /// Of output 0, if it has a pitch.
    size_t output_rows = 1;
  };

  struct ConstantPacking {
    const OperatorNode* node;
    std::shared_ptr<Weight> weight;
    dnn::Packing packing;
    std::shared_ptr<PackedWeight> packed;
  };

  struct ParameterPacking {
    const Weight* weight;
    dnn::Packing packing;
    Slot slot;
  };

  /// Unique in the executable, and never 0.
  uint64_t id = 0;
  std::vector<Step> steps;
  std::vector<StepInfo> infos;
  /// For each step in turn: its inputs, its outputs, its workspace and its state.
  std::vector<Place> places;
  size_t most_places = 0;
  /// The first step that changes a parameter. A run that has begun to update is not stopped.
  size_t first_update = SIZE_MAX;

  size_t arena_bytes = 0;
  size_t live_bytes_bound = 0;
  /// The outputs of the network that it writes.
  std::vector<std::pair<size_t, TensorLayout>> outputs;
  /// The slots of its kernels' states, with their sizes.
  std::vector<std::pair<Slot, size_t>> states;
  /// Filled before its first run, so that planning alone stays cheap.
  std::vector<ConstantPacking> constant_packings;
  mutable std::atomic<bool> are_constants_packed = false;
  /// One for each slot.
  std::vector<ParameterPacking> parameter_packings;
  std::vector<std::shared_ptr<const HostTensorND>> tensors;

  std::optional<Boundary> boundary;
  /// An estimate of the memory that it keeps alive, apart from weights.
  size_t held_bytes = 0;
  MemoryCharge charge;
};

}  // namespace graft
