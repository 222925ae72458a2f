// The tensors that go into a context and come out of it.
#pragma once

#include "graft/graph/context.h"
#include "graft/graph/schedule.h"

namespace graft {

class Ports {
 public:
  Ports(const Network& network, const Schedule& schedule);
  /// With the same inputs and a copy of what is fed back, but with no outputs.
  Ports clone() const;

  size_t input_index(Port port) const;
  size_t output_index(Port port) const;

  void set_input(size_t index, const HostTensorND& tensor);
  void bind_input(size_t index, std::shared_ptr<HostTensorND> tensor);
  const HostTensorND& input(size_t index) const;
  /// What the next run reads.
  std::span<const HostTensorND* const> inputs();
  /// Throws unless every input that the network uses has a tensor that it takes.
  void check_inputs() const;

  void set_output_buffer(size_t index, std::span<std::byte> buffer);
  const HostTensorND& output(size_t index) const;

  void feed_back(size_t output, size_t input);
  void reset_streams();

  /// Moves the outputs that are fed back to their inputs.
  void begin_run();
  /// Memory for an output that no other tensor sees, unless it is the caller's buffer.
  void* prepare_output(size_t index, const TensorLayout& layout);
  void end_run();

 private:
  struct Input {
    /// Followed instead of `tensor`, unless null.
    std::shared_ptr<HostTensorND> bound;
    HostTensorND tensor;
    bool is_given = false;
    /// For a stream: the output that feeds it, and whether that holds its next value.
    std::optional<size_t> source;
    bool is_due = false;
    /// For a stream that has begun: how this input was bound before.
    std::shared_ptr<HostTensorND> start;
  };

  struct Output {
    HostTensorND tensor;
    std::span<std::byte> buffer;
    bool is_fed_back = false;
  };

  void check_input(size_t index, const HostTensorND& tensor) const;
  void check_apart(size_t index) const;

  const Network* network_;
  const Schedule* schedule_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  std::vector<const HostTensorND*> current_;
  bool has_results_ = false;
};

}  // namespace graft
