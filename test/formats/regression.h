// The run of training that the stored checkpoints are from: y = x w on the one sample x = 2, y
// = 10.
#pragma once

#include "graft/graft.h"

namespace graft {

inline constexpr double regression_rate = 0.1;

/// Takes steps until `nr_steps` are done, from the checkpoint if it exists and else from `weight`.
/// Gives the weight after them.
inline float fit_regression(train::Optimizer::Rule rule, float weight, int64_t nr_steps,
                            const std::filesystem::path& checkpoint) {
  const auto matrix = [](float value) { return HostTensorND::full({1, 1}, value); };
  ComputingGraph graph;
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, {DType::Float32, {Dim(), 1}}, "x");
  const SymbolVar w = opr::ImmutableTensor::make(graph, matrix(weight), "w");
  train::Trainer trainer(Network::of({opr::MatrixMul::make(x, w)}),
                         {.loss = train::Loss::MeanSquaredError,
                          .optimizer = {.rule = rule, .learning_rate = regression_rate}});
  fit(trainer, train::Dataset({{"x", Samples(matrix(2))}}, matrix(10)),
      {.epochs = nr_steps, .warmup = 0, .decay = false, .checkpoint = checkpoint, .resume = true});
  return *trainer.weights()["w"].ptr<float>();
}

}  // namespace graft
