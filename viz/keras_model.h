// Graphs as the Keras model that Netron takes them for.
#pragma once

#include "graft/viz/plotter.h"

namespace graft::viz {

/// Names are unique in their lists, and fit for HDF5 links.
struct KerasModel {
  struct Layer {
    std::string name;
    std::vector<std::pair<std::string, HostTensorND>> weights;
  };

  /// JSON, in ASCII.
  std::string config;
  /// Those that have weights.
  std::vector<Layer> layers;
};

/// All graphs go side by side into one model.
KerasModel keras_model(const std::deque<VizGraph>& graphs);

}  // namespace graft::viz
