// All that `quantize` learns by running a network on the samples.
#pragma once

#include <array>

#include "graft/gopt/quantization/simulation.h"
#include "graft/model/calibration.h"

namespace graft {

/// Each method holds one sample at a time, reports its progress, and names a sample that is bad.
class QuantizeMeasures {
 public:
  struct Times {
    /// By the name of the node.
    std::map<std::string, double> node_ms;
    double total_ms = 0;

    std::optional<double> of(const std::string& name) const;
  };

  /// `network` is the float one. All three must outlive this object.
  QuantizeMeasures(const Network& network, const QuantizeConfig& config,
                   const Calibration& calibration)
      : network_(network), config_(config), calibration_(calibration) {}

  /// What quantizing `layers`, or some of them, needs to know. It reads every sample.
  gopt::Statistics calibrate(const std::vector<gopt::Layer>& layers) const;
  /// Reads every sample, only to refuse a bad one.
  void check_samples() const;

  /// In decibels, for pairs of variables in the float network's graph.
  std::vector<double> signal_to_noise(const SymbolVarArray& exact,
                                      const SymbolVarArray& rounded) const;
  /// As `QuantizeReport::error`. Nothing if no output has floats.
  std::optional<double> error(const Network& quantized);
  /// On the first sample, in turns.
  std::array<Times, 2> times(const Network& a, const Network& b,
                             const std::vector<std::string>& disabled_passes = {}) const;

 private:
  using Visit = std::function<void(const NamedTensors& inputs)>;

  void for_samples(std::string_view stage, size_t most, const Visit& visit) const;
  Network with_outputs(const SymbolVarArray& vars) const;

  const Network& network_;
  const QuantizeConfig& config_;
  const Calibration& calibration_;
  // The float network's, for the measured samples.
  std::vector<NamedTensors> expected_;
};

}  // namespace graft
