// The settings of `quantize`. docs/quantization.md explains them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graft/dnn/quantize.h"

namespace graft {

/// How the range of an activation is found.
enum class CalibrateMode : uint8_t { GlobalScale, MinMax, Percentile, KlDivergence };

constexpr std::array<std::string_view, 4> enum_names(CalibrateMode /*unused*/) {
  return {"global_scale", "min_max", "percentile", "kl_divergence"};
}

/// The least scale that holds the largest weight, or the least such power of two.
enum class WeightScale : uint8_t { Max, Power2 };

constexpr std::array<std::string_view, 2> enum_names(WeightScale /*unused*/) {
  return {"max", "power2"};
}

/// The defaults quantize every layer, with min-max calibration and a scale for each channel.
struct QuantizeConfig {
  CalibrateMode calibrate_mode = CalibrateMode::MinMax;
  /// The magnitude that `GlobalScale` assumes of every activation. The other modes assume it of one
  /// that is zero in all samples.
  double global_scale = 8;
  /// For `Percentile`: the share of a tensor's elements that its range holds, in percent.
  double percentile = 99.999;
  /// Scales each row of a matrix product's input as the graph runs, which needs no calibration.
  /// Embedding tables are quantized too, and convolutions stay in float.
  bool dynamic = false;

  WeightScale weight_scale = WeightScale::Max;
  /// A scale for each output channel, or else one for each weight tensor.
  bool per_channel = true;
  /// Shifts each bias by the mean error that rounding the weights causes on the samples.
  bool bias_correction = true;
  /// From 2 to 8.
  int activation_bits = 8;
  int weight_bits = 8;
  dnn::Rounding rounding = dnn::Rounding::Even;
  /// Gives a float graph that computes the quantized result, and can be trained.
  bool do_simulation = false;

  /// Convolutions to leave in float, counted from 0 in the graph's order.
  std::vector<int64_t> skip_conv_layers;
  /// Leaves all matrix products in float.
  bool skip_dense_layer = false;
  /// Layers to leave in float, by the name of the node, its result or its weight. `*` and `?` are
  /// wildcards.
  std::vector<std::string> skip_names;
  /// The most that `QuantizeReport::error` may be. The layers with the worst signal-to-noise ratio
  /// return to float until it holds.
  std::optional<double> error_budget;
  /// Returns the layers that measure no faster in int8 to float.
  bool skip_slower_layers = false;

  /// Measures a `QuantizeReport`.
  bool report = false;
  /// Errors are measured on at most this many samples, evenly spread.
  size_t measured_samples = 32;
  /// For calibrating and measuring. 0 means all that the process may use.
  int threads = 0;
  /// Told after each step of a stage, such as "calibrating". It may stop the work by throwing.
  std::function<void(std::string_view stage, size_t done, size_t total)> on_progress;

  /// Throws if a setting is out of range or contradicts another, and names it.
  void check() const;
};

}  // namespace graft
