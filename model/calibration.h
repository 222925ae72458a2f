// The samples that `quantize` runs a network on.
#pragma once

#include "graft/model/named_tensors.h"
#include "graft/model/samples.h"

namespace graft {

/// Inputs for `size` runs, which are asked for one run at a time, and maybe more than once. Their
/// shapes may differ from run to run. The default is no data.
struct Calibration {
  size_t size = 0;
  std::function<NamedTensors(size_t run)> inputs;

  /// From samples for each input of `network`, by name. A run takes as many as the input's first
  /// axis has, starting over if they run out, or one if that size is open. Samples of the same name
  /// follow one another. Throws if an input has none, or enough for another number of runs.
  static Calibration of(const Network& network,
                        const std::vector<std::pair<std::string, Samples>>& samples);
};

}  // namespace graft
