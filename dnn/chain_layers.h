// The layers of a `ConvolutionChain`, each with its own problem.
#pragma once

#include <optional>

#include "graft/dnn/band_pipeline.h"
#include "graft/dnn/convolution_chain.h"

namespace graft::dnn {

struct ChainLayer {
  /// Null for the layer that moves the channels of x last.
  const ConvolutionChain::Layer* param;
  Problem problem;

  /// By itself, with the best algorithm that `policy` allows.
  Kernel bind(const AlgorithmPolicy& policy) const;
  /// As a part of a pipeline, if it can be one.
  std::optional<BandStage> bind_stage() const;
};

/// They point into `param`.
std::vector<ChainLayer> chain_layers(const ConvolutionChain::Param& param, const Problem& problem);

}  // namespace graft::dnn
