// How long a model's runs take, and where the time goes.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "graft/dnn/machine_limits.h"
#include "graft/model/model.h"

namespace graft {

/// What `time_runs` measures.
struct Timing {
  size_t nr_runs = 0;
  double median_ms = 0;
  double fastest_ms = 0;
  /// Nine runs in ten take no longer.
  double p90_ms = 0;
};

/// Runs once to warm up, and then for `seconds`, but at least five times. A run's time includes
/// handing in the inputs and getting the outputs.
Timing time_runs(Model& model, const NamedTensors& inputs, double seconds);

/// The work of one node, or of all nodes with one operator and algorithm.
struct Cost {
  std::string op;
  std::string algorithm;
  size_t nr_nodes = 1;
  /// In one run: the median for a node, and the sum of those for an operator.
  double ms = 0;
  /// Of the time of all kernels, from 0 to 1.
  double share = 0;
  double flops = 0;
  /// The size of the inputs and outputs.
  double bytes = 0;
  /// The least time that the arithmetic, and that moving the data, could take. They are 0 until
  /// `Profile::compare_with`.
  double arithmetic_ms = 0;
  double memory_ms = 0;

  double gflops_per_second() const { return ms > 0 ? flops / ms / 1e6 : 0; }
  double gigabytes_per_second() const { return ms > 0 ? bytes / ms / 1e6 : 0; }
  /// 1 at the nearer of the two limits. An algorithm that saves arithmetic can exceed that.
  double share_of_limit() const { return ms > 0 ? std::max(arithmetic_ms, memory_ms) / ms : 0; }
};

/// The work of one node.
struct NodeCost : Cost {
  /// As the model names the node, or else its output.
  std::string name;
  /// As far as they are known before a run.
  std::vector<Shape> input_shapes;
  TensorShape output_shape;
  /// The part of `bytes` that is weights.
  double weight_bytes = 0;
  /// True if `flops` are operations on 8-bit integers.
  bool is_int8 = false;
  /// In the optimized graph, which the model owns.
  const OperatorNode* node = nullptr;
};

/// Where the time of a model's runs goes.
struct Profile {
  /// One kernel of the last run. It starts so long after the first.
  struct Event {
    size_t node;
    double start_ms;
    double ms;
  };

  /// In the order of their running.
  std::vector<NodeCost> nodes;
  /// The costliest first.
  std::vector<Cost> operators;
  std::vector<Event> events;

  /// Fills in the costs' least times. A node's activations come from the smallest cache that holds
  /// them, and its weights from the smallest that holds all the model's.
  void compare_with(const dnn::MachineLimits& limits);
  /// The events as JSON that chrome://tracing and Perfetto open.
  std::string chrome_trace() const;
};

/// Times each kernel, over runs as in `time_runs` but at most a thousand. It replaces the context's
/// observer, and leaves it without one.
Profile profile(Model& model, const NamedTensors& inputs, double seconds);

}  // namespace graft
