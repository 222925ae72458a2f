// Bound kernels and their addresses, for one set of input shapes.
//
// A plan is a chain of segments, and usually only one. A segment ends where the next shape depends
// on data; the one after it is made, and cached, for what then arrives.
#pragma once

#include <atomic>
#include <optional>

#include "graft/graph/schedule.h"
#include "graft/graph/weight.h"

namespace graft {

struct Place {
  Slot slot = absolute_slot;
  uintptr_t offset = 0;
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
};

/// A variable while a plan is made.
struct PlannedVar {
  SymbolVar var;
  /// Its shape is known. Its tensor, if it has one, lives in the buffer.
  Facts facts;
  size_t bytes = 0;
  /// Buffer 0 is no memory at all.
  size_t buffer = 0;
  size_t offset = 0;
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
  std::vector<PlannedVar> vars;
  std::vector<Buffer> buffers;
};

struct Segment {
  struct Step {
    std::function<void(const dnn::KernelArgs&)> run;
    uint32_t nr_inputs;
    uint32_t nr_outputs;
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

  size_t arena_bytes = 0;
  size_t live_bytes_bound = 0;
  /// The outputs of the network that it writes.
  std::vector<std::pair<size_t, TensorLayout>> outputs;
  /// The slots of its kernels' states, with their sizes.
  std::vector<std::pair<Slot, size_t>> states;
  /// Filled before its first run, so that planning alone stays cheap.
  std::vector<ConstantPacking> constant_packings;
  mutable std::atomic<bool> are_constants_packed = false;
  std::vector<ParameterPacking> parameter_packings;
  std::vector<std::shared_ptr<const HostTensorND>> tensors;

  std::optional<Boundary> boundary;
  /// An estimate of the memory that it keeps alive, apart from weights.
  size_t held_bytes = 0;
};

}  // namespace graft
