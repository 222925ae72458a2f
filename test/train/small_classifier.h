// A network and batches that make_pytorch_steps.py has too.
#pragma once

#include "graft/train/dataset.h"

namespace graft::train {

/// Irregular numbers within 0.5 of `offset`, times `gain`.
HostTensorND wave(const TensorShape& shape, int phase, float offset = 0, float gain = 1);

SymbolVar constant(ComputingGraph& graph, const std::string& name, const HostTensorND& value);

struct Variation {
  /// 0 leaves it open.
  int64_t batch_size = 0;
  double dropout = 0;
  /// What becomes of the scores.
  std::function<SymbolVar(SymbolVar)> ending;
};

/// From "x", [N, 1, 4, 4], to three scores: a convolution, batch normalization, ReLU and a dense
/// layer.
Network small_classifier(const Variation& variation = {});

/// From a float32 "x" to "y".
Network of_one_input(const Shape& shape, const std::function<SymbolVar(SymbolVar)>& build);

/// With class indices.
Batch batch_of(int step, int64_t size = 6);
/// Whose class is the brightest of their first three rows.
Batch learnable_samples(int64_t size);
Dataset dataset_of(const Batch& batch);

/// The elements of all constants and parameters that are float32, in the order of their names.
std::vector<float> all_weights(const Network& network);

}  // namespace graft::train
