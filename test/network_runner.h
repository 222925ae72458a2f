#pragma once

#include "graft/graph/context.h"
#include "graft/graph/weight.h"

namespace graft::detail {

using Tensors = std::vector<HostTensorND>;

/// A compiled network as a pure function: it runs in poisoned memory, and each run starts from the
/// same parameters and state.
class NetworkRunner {
 public:
  NetworkRunner(const Network& network, int level);

  Tensors operator()(const Tensors& inputs);

 private:
  Context context_;
  std::vector<std::pair<std::shared_ptr<Weight>, HostTensorND>> updated_;
};

/// The derivative of the sum of `weights[k] * run(inputs)[outputs[k]]` for each element of
/// `inputs[wrt]`, in float64.
HostTensorND central_differences(NetworkRunner& run, Tensors inputs, size_t wrt,
                                 std::span<const size_t> outputs, const Tensors& weights,
                                 double step);

}  // namespace graft::detail
