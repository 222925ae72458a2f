#include "graft/model/quantize.h"

#include <algorithm>
#include <ranges>

#include "graft/graph/entry_point.h"
#include "graft/graph/node_queries.h"
#include "graft/model/quantize_measures.h"
#include "graft/opr/integer_products.h"
#include "graft/opr/quantize.h"

namespace graft {
namespace {

using gopt::Layer;
using State = LayerReport::State;

bool is_simulated(const Network& network) {
  return std::ranges::any_of(network.nodes(), &OperatorNode::same_type<opr::FakeQuantize>);
}

bool reads_quantized_integers(const OperatorNode& node) {
  return is_any<opr::Dequantize, opr::IntegerMatrixMul, opr::IntegerConvolution>(node);
}

void check_is_float(const Network& network) {
  GRAFT_CHECK(!is_simulated(network),
              "the model simulates quantization already, so its scales are chosen: make it an int8 "
              "model with realize_quantization or `graft quantize --realize`");
  for (const OperatorNode* node : network.nodes()) {
    GRAFT_CHECK(!reads_quantized_integers(*node), "the model is quantized already: it has ", *node,
                ". Rounding twice would only add error, so start from the float model");
    GRAFT_CHECK(!node->op().traits().updates_parameter,
                "expected a model to run, got a training step: it has ", *node);
  }
}

bool is_calibrated(const QuantizeConfig& config) {
  return !config.dynamic && config.calibrate_mode != CalibrateMode::GlobalScale;
}

void check_has_samples(const QuantizeConfig& config, const Calibration& calibration) {
  if (calibration.inputs) {
    GRAFT_CHECK(calibration.size > 0,
                "the calibration data is empty: expected at least one sample");
    return;
  }
  GRAFT_CHECK(!is_calibrated(config), "the calibrate_mode ", config.calibrate_mode,
              " needs calibration data; global_scale and dynamic quantization need none");
  for (const auto& [name, is_set] : {std::pair("error_budget", config.error_budget.has_value()),
                                     std::pair("skip_slower_layers", config.skip_slower_layers),
                                     std::pair("report", config.report)}) {
    GRAFT_CHECK(!is_set, name, " needs calibration data to measure on");
  }
}

std::string kind_name(Layer::Kind kind) {
  if (kind == Layer::Kind::Convolution) return "convolution";
  return kind == Layer::Kind::Dense ? "dense" : "embedding";
}

class Quantizer {
 public:
  Quantizer(const Network& network, const QuantizeConfig& config, const Calibration& calibration)
      : config_(config),
        network_(gopt::fold_into_layers(network, config.threads)),
        layers_(gopt::find_layers(network_, config)),
        measures_(network_, config, calibration) {
    const std::vector<Layer> kept = without_skipped(layers_, config);
    for (const Layer& layer : layers_) {
      const bool is_kept = std::ranges::count(kept, layer.node, &Layer::node) > 0;
      report_.layers.push_back(
          {layer.name(), kind_name(layer.kind), is_kept ? State::Quantized : State::Skipped});
    }
    if (is_calibrated(config) && !kept.empty()) {
      statistics_ = measures_.calibrate(kept);
    } else {
      measures_.check_samples();
    }
  }

  Quantized run() {
    if (config_.report || config_.error_budget) measure_noise();
    if (config_.report || config_.skip_slower_layers) time_layers();
    if (config_.skip_slower_layers) drop_slower_layers();
    if (config_.error_budget) meet_budget(*config_.error_budget);
    if (config_.report && !report_.error) report_.error = measures_.error(realized());
    if (config_.report) {
      const auto times = measures_.times(network_, realized());
      report_.float_ms = times[0].total_ms;
      report_.int8_ms = times[1].total_ms;
    }
    return {config_.do_simulation ? simulation().whole() : realized(), std::move(report_)};
  }

 private:
  // Of the layers that are quantized at present.
  std::vector<size_t> places() const {
    std::vector<size_t> found;
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (report_.layers[i].state == State::Quantized) found.push_back(i);
    }
    return found;
  }

  gopt::Simulation simulation() const {
    std::vector<Layer> layers;
    for (const size_t i : places()) layers.push_back(layers_[i]);
    return {network_, layers, statistics_, config_};
  }

  Network realized() const { return gopt::realize(simulation().whole()); }

  void set_states(std::span<const size_t> chosen, State state) {
    for (const size_t i : chosen) report_.layers[i].state = state;
  }

  void measure_noise() {
    const std::vector<size_t> chosen = places();
    const gopt::Simulation rounding = simulation();
    SymbolVarArray exact;
    SymbolVarArray rounded;
    for (const size_t i : chosen) {
      exact.push_back(layers_[i].node->output());
      rounded.push_back(rounding.alone(layers_[i]));
    }
    const std::vector<double> ratios = measures_.signal_to_noise(exact, rounded);
    for (size_t k = 0; k < chosen.size(); ++k) report_.layers[chosen[k]].snr_db = ratios[k];
  }

  // Without the passes that join layers, so that each has kernels of its own.
  void time_layers() {
    const auto [in_float, in_int8] =
        measures_.times(network_, realized(), {"chain_convolutions", "merge_projections"});
    for (LayerReport& layer : report_.layers) {
      layer.float_ms = in_float.of(layer.name);
      if (layer.state == State::Quantized) layer.int8_ms = in_int8.of(layer.name);
    }
  }

  // A float layer among integer ones needs conversions, so the whole has the last word.
  void drop_slower_layers() {
    std::vector<size_t> slower = places();
    std::erase_if(slower, [&](size_t i) {
      const LayerReport& layer = report_.layers[i];
      // An embedding is quantized for its size.
      return layers_[i].kind == Layer::Kind::Embedding || !layer.float_ms || !layer.int8_ms ||
             *layer.int8_ms < *layer.float_ms;
    });
    if (slower.empty()) return;
    const Network before = realized();
    set_states(slower, State::Slower);
    const auto times = measures_.times(before, realized());
    if (times[1].total_ms > times[0].total_ms) set_states(slower, State::Quantized);
  }

  // Bisects for the number of the noisiest layers that return to float. Only a number that was seen
  // to meet the budget is taken, or else all.
  void meet_budget(double budget) {
    std::vector<size_t> worst = places();
    std::ranges::stable_sort(worst, {}, [&](size_t i) { return report_.layers[i].snr_db; });
    const auto drop = [&](size_t count) {
      set_states(worst, State::Quantized);
      set_states(std::span(worst).first(count), State::OverBudget);
    };
    size_t least = 0;
    size_t enough = worst.size();
    for (size_t count = 0; least < enough; count = least + (enough - least) / 2) {
      drop(count);
      const std::optional<double> error = measures_.error(realized());
      GRAFT_CHECK(error, "error_budget needs a model with a floating-point output");
      if (*error <= budget) {
        enough = count;
        report_.error = error;
      } else {
        least = count + 1;
      }
    }
    drop(enough);
    if (enough == worst.size()) report_.error = 0;
  }

  const QuantizeConfig& config_;
  Network network_;
  std::vector<Layer> layers_;
  QuantizeMeasures measures_;
  gopt::Statistics statistics_;
  QuantizeReport report_;
};

}  // namespace

Quantized quantize(const Network& network, const QuantizeConfig& config,
                   const Calibration& calibration) {
  return entry_point([&] {
    config.check();
    network.check_interface();
    check_is_float(network);
    check_has_samples(config, calibration);
    return Quantizer(network, config, calibration).run();
  });
}

Network realize_quantization(const Network& simulated) {
  return entry_point([&] {
    GRAFT_CHECK(is_simulated(simulated),
                "expected a model that was quantized with do_simulation, got one without a "
                "FakeQuantize node");
    return gopt::realize(simulated);
  });
}

}  // namespace graft
