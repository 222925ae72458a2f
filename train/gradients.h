// The gradients of an imported model, as a network of their own.
//
//   Model gradients(train::gradient_network(read_network("model.onnx"), {.wrt = {"image"}}));
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graft/graph/network.h"
#include "graft/graph/warning.h"
#include "graft/serialization/import_options.h"

namespace graft::train {

/// Which gradients `gradient_network` builds.
struct GradientOptions {
  /// Names of inputs, weights or inner tensors. Anything else is a glob, which stands for the
  /// weights that it matches, by their names or by those of the nodes that read them.
  std::vector<std::string> wrt;
  /// Adds a last input, the gradient of the first output. Without it, that is all ones.
  bool takes_output_grad = false;
  /// Batch normalization takes each batch's statistics instead of its stored ones.
  bool batch_statistics = false;
  /// Hears of a tensor whose gradient is zero whatever the inputs are. It may be empty.
  std::function<void(const std::string& message)> warn = print_warning;
};

/// The network that gives the gradients of the first output of `network`, in the order asked. Each
/// is called as its tensor is, followed by ".grad", and so is the seed.
Network gradient_network(const Network& network, const GradientOptions& options);

}  // namespace graft::train
