#include "graft/model/quantize.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "graft/model/formats.h"
#include "graft/model/place_of.h"
#include "graft/model/summary.h"
#include "graft/tools/command/common_options.h"
#include "graft/tools/command/report.h"
#include "graft/tools/command/values.h"

namespace graft::command {
namespace {

// A terminal gets one line that changes, and a log a line for each quarter.
void show_progress(std::string_view stage, size_t done, size_t total) {
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  const size_t parts = is_terminal ? 200 : (stage == "calibrating" ? 4 : 1);
  if (done * parts / total == (done - 1) * parts / total) return;
  std::cerr << cat(is_terminal ? "\r" : "", stage, ": ", done, " of ", total,
                   is_terminal && done < total ? "" : "\n");
}

std::string cell(std::optional<double> value, int decimals) {
  return value ? fixed(*value, decimals) : "-";
}

Json figure(std::optional<double> value) { return value ? Json(*value) : Json(); }

Json report_json(const QuantizeReport& report) {
  Json layers = Json::array();
  for (const LayerReport& layer : report.layers) {
    layers.push_back({{"name", layer.name},
                      {"kind", layer.kind},
                      {"state", cat(layer.state)},
                      {"snr_db", figure(layer.snr_db)},
                      {"float_ms", figure(layer.float_ms)},
                      {"int8_ms", figure(layer.int8_ms)}});
  }
  return {{"layers", layers},
          {"error", figure(report.error)},
          {"float_ms", figure(report.float_ms)},
          {"int8_ms", figure(report.int8_ms)}};
}

void print_report(const QuantizeReport& report) {
  Table table("llrrrl");
  table.add({"layer", "kind", "SNR dB", "float ms", "int8 ms", "state"});
  for (const LayerReport& layer : report.layers) {
    table.add({layer.name, layer.kind, cell(layer.snr_db, 1), cell(layer.float_ms, 3),
               cell(layer.int8_ms, 3), cat(layer.state)});
  }
  if (report.float_ms)
    table.add({"whole model", "", "", cell(report.float_ms, 3), cell(report.int8_ms, 3)});
  table.print();
  if (report.error) std::cout << "\noutput error: " << significant(*report.error, 3) << '\n';
}

class Quantize final : public Subcommand {
  void declare(CommandLine& line) override {
    line.argument("MODEL", path_, model_help);
    declare_target(line, target_);
    line.list_option(
        "--calibration", "[NAME=]FILE",
        "A .npy file with samples along its first axis, a picture or a folder of them. "
        "Without names, files fill the inputs in order",
        files_);
    line.flag("--no-report", is_quiet_, "Do not measure the layers' noise and times");
    line.flag("--realize", realizes_, "Make an int8 model of one from --do-simulation");
    const size_t first_setting = line.nr_declared();
    line.count("--measured-samples", "Measure errors on at most this many (default 32)",
               config_.measured_samples, 1, INT32_MAX);
    declare_ranges(line);
    declare_rounding(line);
    declare_skipping(line);
    line.require([this, &line, first_setting, end = line.nr_declared()] {
      GRAFT_CHECK(!realizes_ || (files_.empty() && !line.gives_any(first_setting, end)),
                  "--realize keeps the model's scales, so it takes no data and no settings");
      config_.report = !files_.empty() && !is_quiet_;
      config_.threads = common_.compile().threads;
      config_.on_progress = show_progress;
      config_.check();
    });
    common_.declare(line, {.compiles = false});
  }

  void declare_ranges(CommandLine& line) {
    line.section("RANGES OF ACTIVATIONS");
    line.choice("--calibrate-mode",
                "How ranges are found (default min-max); global-scale needs no data",
                config_.calibrate_mode,
                {{"min-max", CalibrateMode::MinMax},
                 {"percentile", CalibrateMode::Percentile},
                 {"kl-divergence", CalibrateMode::KlDivergence},
                 {"global-scale", CalibrateMode::GlobalScale}});
    line.amount("--global-scale", "X", "The magnitude that global-scale assumes (default 8)",
                config_.global_scale);
    line.amount("--percentile", "X", "The percentage that percentile keeps (default 99.999)",
                config_.percentile);
    line.flag("--dynamic", config_.dynamic,
              "Scale each token as the model runs: for transformers, and needs no data");
  }

  void declare_rounding(CommandLine& line) {
    line.section("ROUNDING");
    line.choice("--weight-scale", "How a weight's scale is chosen (default max)",
                config_.weight_scale, {{"max", WeightScale::Max}, {"power2", WeightScale::Power2}});
    line.flag(
        "--per-tensor", [this] { config_.per_channel = false; },
        "One scale for each weight tensor, instead of for each channel");
    line.flag(
        "--no-bias-correction", [this] { config_.bias_correction = false; },
        "Do not shift biases by the mean error of the rounded weights");
    line.count("--activation-bits", "From 2 to 8 (default 8)", config_.activation_bits, 2, 8);
    line.count("--weight-bits", "From 2 to 8 (default 8)", config_.weight_bits, 2, 8);
    line.choice("--rounding", "Where ties go (default even)", config_.rounding,
                {{"even", dnn::Rounding::Even}, {"upward", dnn::Rounding::Upward}});
    line.flag("--do-simulation", config_.do_simulation,
              "Write a float model that computes the quantized result, and can be trained");
  }

  void declare_skipping(CommandLine& line) {
    line.section("LAYERS TO LEAVE IN FLOAT");
    line.option("--skip-conv-layers", "N[,N...]", "These convolutions, counted from 0",
                [this](const std::string& value) {
                  std::ranges::copy(parse_indices(value),
                                    std::back_inserter(config_.skip_conv_layers));
                });
    line.flag("--skip-dense-layer", config_.skip_dense_layer, "All matrix products");
    line.option("--skip", "GLOB", "The layers with such names", config_.skip_names);
    line.amount("--error-budget", "X",
                "The noisiest layers, until the outputs' relative error is at most X",
                config_.error_budget);
    line.flag("--skip-slower-layers", config_.skip_slower_layers,
              "The layers that measure no faster in int8");
  }

  Calibration calibration(const Network& network) const {
    if (files_.empty()) return {};
    const std::vector<TensorInfo> inputs = inputs_of(network);
    std::vector<std::pair<std::string, std::string>> named(files_.size());
    std::ranges::transform(files_, named.begin(), split_named_file);
    std::vector<TensorInfo> unnamed = inputs;
    std::erase_if(unnamed, [&](const TensorInfo& input) {
      return std::ranges::any_of(named, [&](const auto& pair) { return pair.first == input.name; });
    });
    std::vector<std::pair<std::string, Samples>> samples;
    size_t next = 0;
    for (const auto& [name, file] : named) {
      GRAFT_CHECK(!name.empty() || !unnamed.empty(), "--calibration: no input is left for ",
                  quote(file));
      const TensorInfo& input =
          name.empty() ? unnamed[next++ % unnamed.size()] : inputs[place_of(name, inputs, "input")];
      samples.emplace_back(input.name, Samples::open(file, input, common_.picture()));
      GRAFT_CHECK(samples.back().second.size() > 0, quote(file),
                  " is empty: expected at least one sample for the input ", quote(input.name));
    }
    return Calibration::of(network, samples);
  }

  int run() override {
    check_writable(target_);
    GRAFT_CHECK(!files_.empty() || realizes_ || config_.dynamic ||
                    config_.calibrate_mode == CalibrateMode::GlobalScale,
                "this needs calibration data: give samples with --calibration FILE, or use "
                "--dynamic or --calibrate-mode global-scale");
    const Network network = common_.open(path_).network;
    const Quantized result = realizes_ ? Quantized{realize_quantization(network)}
                                       : quantize(network, config_, calibration(network));
    write_network(result.network, target_);
    const size_t before = summarize(network).weight_bytes;
    const size_t after = summarize(result.network).weight_bytes;
    if (common_.json()) {
      Json object = {{"path", target_}, {"float_weight_bytes", before}, {"weight_bytes", after}};
      object.update(report_json(result.report));
      print_json(object);
      return 0;
    }
    if (!realizes_) print_report(result.report);
    std::cout << cat("weights: ", bytes_text(before), " before, ", bytes_text(after), " in ",
                     printable(target_), '\n');
    return 0;
  }

  CommonOptions common_;
  std::string path_;
  std::string target_;
  std::vector<std::string> files_;
  QuantizeConfig config_;
  bool is_quiet_ = false;
  bool realizes_ = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_quantize() { return std::make_unique<Quantize>(); }

}  // namespace graft::command
