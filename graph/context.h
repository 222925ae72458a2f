// Running an executable.
//
//   Context context(Executable::make(network));
//   context.set_input("x", x);
//   context.run();
//   const HostTensorND& y = context.output("y");
#pragma once

#include <chrono>
#include <optional>

#include "graft/graph/executable.h"

namespace graft {

/// An input or an output, by its place or by its name.
struct Port {
  template <std::integral T>
  Port(T place) : index(static_cast<size_t>(place)) {}
  Port(std::string_view text) : name(text) {}
  Port(const std::string& text) : name(text) {}
  Port(const char* text) : name(text) {}

  std::optional<size_t> index;
  std::string_view name;
};

/// One kernel that has just run.
struct StepReport {
  const OperatorNode& node;
  std::string_view algorithm;
  /// Those of the direct method, with a multiply-add as two.
  double flops;
  /// The size of its inputs and outputs.
  size_t bytes;
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::duration duration;
  /// Valid during the report.
  std::span<const TensorView> outputs;
  /// True if `flops` are operations on 8-bit integers.
  bool is_int8 = false;
};

/// What a plan takes, over all its segments.
struct PlanStatistics {
  size_t arena_bytes = 0;
  /// The most that is alive at once, workspaces included. No arena could be smaller.
  size_t live_bytes_bound = 0;
  double flops = 0;
  size_t nr_steps = 0;
  /// False if some shapes depend on data and no run has told them. Then the rest is not counted.
  bool is_complete = true;
};

/// One thread's way to run an executable: its inputs, outputs, state and arena. The first run at
/// some input shapes makes a plan; later ones allocate nothing. A failed run leaves it usable.
class Context {
 public:
  explicit Context(std::shared_ptr<const Executable> executable);
  Context(Context&& other) noexcept;
  Context& operator=(Context&& other) noexcept;
  ~Context();

  /// A context with the same inputs, thread count and a copy of the state, but outputs of its own.
  Context clone() const;
  const std::shared_ptr<const Executable>& executable() const;

  int threads() const;
  /// 0 means all that the process may use.
  void set_threads(int threads);

  /// Runs read `tensor` in place and never write it. For the caller's own memory, pass
  /// `HostTensorND::borrow(...)`. Throws if the input does not take that type and shape.
  void set_input(Port input, const HostTensorND& tensor);
  /// Each run reads whatever `tensor` then holds.
  void bind_input(Port input, std::shared_ptr<HostTensorND> tensor);
  /// What the next run would read.
  const HostTensorND& input(Port input) const;

  /// Runs write this output to the caller's memory, which is aligned to an element and overlaps no
  /// input or other output. A run that needs more than `buffer` throws. An empty span undoes this.
  void set_output_buffer(Port output, std::span<std::byte> buffer);
  /// The type and shape that an output will have for the present inputs, or nothing if only running
  /// can tell.
  std::optional<TensorLayout> output_layout(Port output);

  void run();

  /// The result of the last run. Copies of the tensor keep their elements through later runs,
  /// unless those are in the caller's buffer.
  const HostTensorND& output(Port output) const;

  /// From now on, each run's `output` is the next one's `input`, without a copy. The tensor last
  /// given to `set_input` starts the stream.
  void feed_back(Port output, Port input);
  /// Starts the streams again, and clears the state of stateful operators.
  void reset_state();

  /// Calls `observer` after each kernel, which it may stop by throwing. Null ends that.
  void set_observer(std::function<void(const StepReport&)> observer);
  /// Of the plan for the present inputs.
  PlanStatistics statistics();
  /// Frees the arena and the executable's cached plans.
  void trim();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace graft
