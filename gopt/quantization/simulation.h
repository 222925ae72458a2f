// A quantized graph is made in two steps: `FakeQuantize` nodes mark where and how to round, and
// then become integers.
#pragma once

#include <map>

#include "graft/gopt/quantization/placement.h"
#include "graft/gopt/quantization/scales.h"

namespace graft::gopt {

/// What calibration has seen. A tensor that is absent gets `assumed_range`.
struct Statistics {
  std::map<const VarNode*, Range> ranges;
  /// The mean of each channel of a layer's input.
  std::map<const OperatorNode*, std::vector<double>> means;
};

/// The rounding of some layers of a network. It adds nodes to that network's graph.
class Simulation {
 public:
  /// `statistics` and `config` must outlive it.
  Simulation(Network network, const std::vector<Layer>& layers, const Statistics& statistics,
             const QuantizeConfig& config);

  /// The network with `FakeQuantize` nodes, in a graph of its own.
  Network whole() const;
  /// The result of one of the layers if only its own input and weights are rounded.
  SymbolVar alone(const Layer& layer) const;

 private:
  SymbolVar rounded(const Layer& layer, const SymbolVarArray& inputs) const;

  Network network_;
  const Statistics& statistics_;
  const QuantizeConfig& config_;
  std::map<const OperatorNode*, Layer> layers_;
  Placement placement_;
  std::map<const VarNode*, Grid> grids_;
};

/// Turns each `FakeQuantize` of a weight into stored integers and a `Dequantize`, and each other
/// one into a `Quantize` and a `Dequantize`.
Network realize(const Network& simulated);

}  // namespace graft::gopt
