// A network whose weights have become parameters, and its forms for training and for export.
#pragma once

#include "graft/graph/network.h"
#include "graft/graph/weight.h"
#include "graft/train/options.h"

namespace graft::train {

struct Parameter {
  /// Unique in its `Trainable`.
  std::string name;
  std::shared_ptr<Weight> weight;

  /// Its node in `graph`, which is added if it is not there.
  SymbolVar in(ComputingGraph& graph) const;
};

struct Trainable {
  /// Makes float32 parameters of the weights that `options` choose. Those that are parameters
  /// already stay shared with `original`.
  Trainable(const Network& original, const TrainOptions& options);

  /// With stored statistics and without dropout.
  Network network;
  std::vector<Parameter> weights;
  /// The running means and variances that training updates.
  std::vector<Parameter> statistics;
};

/// `network` with a copy of each parameter's present value as a constant.
Network with_constant_weights(const Network& network);

struct TrainingMode {
  using Update = std::pair<SymbolVar, SymbolVar>;

  /// Its last input is the key of the random numbers, as `opr::KeyedRandom` takes it.
  Network network;
  /// Running statistics, each with its value after the batch.
  std::vector<Update> new_statistics;
};

/// Turns dropout on, and batch statistics in the normalizations that read any of `statistics`.
/// Random numbers follow from the key alone, so that a step can be repeated.
TrainingMode in_training_mode(const Network& network, std::span<const Parameter> statistics,
                              const std::string& key_name);

}  // namespace graft::train
