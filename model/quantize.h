// Making an int8 model of a float one. docs/quantization.md is the manual.
//
//   const Network network = read_network("model.onnx");
//   const Calibration samples = Calibration::of(network, {{"image", Samples(images)}});
//   write_network(quantize(network, {}, samples).network, "model-int8.graft");
#pragma once

#include "graft/gopt/quantization/config.h"
#include "graft/model/calibration.h"

namespace graft {

/// A convolution, a matrix product or an embedding with constant weights.
struct LayerReport {
  enum class State : uint8_t { Quantized, Skipped, OverBudget, Slower };

  std::string name;
  /// "convolution", "dense" or "embedding".
  std::string kind;
  /// All but the first leave the layer in float.
  State state = State::Quantized;
  /// The signal-to-noise ratio of its result, in decibels, if only its own input and weights are
  /// rounded. Nothing for a layer that is skipped.
  std::optional<double> snr_db;
  /// Its kernels' time, with all that is fused into them. Nothing for a layer that runs in another
  /// layer's kernel, and for the int8 time of one that is skipped.
  std::optional<double> float_ms;
  std::optional<double> int8_ms;
};

constexpr std::array<std::string_view, 4> enum_names(LayerReport::State /*unused*/) {
  return {"quantized", "skipped", "over budget", "slower"};
}

/// The figures are there if `QuantizeConfig::report` or another setting needed them.
struct QuantizeReport {
  /// In the graph's order.
  std::vector<LayerReport> layers;
  /// The root mean square of the difference from the float model's output, over that of the output
  /// itself. Of several floating-point outputs, the worst counts.
  std::optional<double> error;
  /// One run of each model.
  std::optional<double> float_ms;
  std::optional<double> int8_ms;
};

/// What `quantize` gives.
struct Quantized {
  Network network;
  QuantizeReport report;
};

/// A copy of `network` whose layers have int8 weights and read 8-bit activations. It takes and
/// gives the same tensors. Parameters become constants. Throws on bad settings or samples, and if
/// the network is quantized already or has no layer.
Quantized quantize(const Network& network, const QuantizeConfig& config = {},
                   const Calibration& calibration = {});

/// The int8 network that one from `do_simulation` stands for, with its weights as they are now.
Network realize_quantization(const Network& simulated);

}  // namespace graft
