// A few figures about a model or a tensor.
#pragma once

#include <limits>

#include "graft/model/model.h"

namespace graft {

/// What a network takes, gives and is made of.
struct NetworkSummary {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// How many nodes each operator has, the most frequent first. Inputs and weights do not count.
  std::vector<std::pair<std::string, size_t>> operators;
  size_t nr_nodes = 0;
  /// Constants and parameters.
  size_t nr_weights = 0;
  size_t weight_elements = 0;
  size_t weight_bytes = 0;
};

/// FLOPs and the arena's size depend on the inputs, so they come from `Context::statistics`.
NetworkSummary summarize(const Network& network);

/// NaN is counted, and left out of the other figures, which are NaN if nothing else is there.
struct TensorSummary {
  double min = std::numeric_limits<double>::quiet_NaN();
  double max = min;
  double mean = min;
  /// The place of the first largest element, in row-major order.
  size_t argmax = 0;
  size_t nr_nans = 0;
};

/// Reads every element once.
TensorSummary summarize(const HostTensorND& tensor);

}  // namespace graft
