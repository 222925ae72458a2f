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

// The place of `text` among `names`, in which '-' may stand for '_'.
size_t parse_choice(std::string text, std::span<const std::string_view> names) {
  std::ranges::replace(text, '-', '_');
  const auto found = std::ranges::find(names, text);
  GRAFT_CHECK(found != names.end(), "expected one of ", names, ", got ", quote(text));
  return found - names.begin();
}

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
    line.argument("OUT", target_, "The file to write, whose name ends in .graft or .onnx");
    line.list_option("--calibration", "[NAME=]FILE",
                     "A .npy file with samples along its first axis, or a folder of pictures. "
                     "Without names, files fill the inputs in order",
                     files_);
    declare_ranges(line);
    declare_rounding(line);
    declare_skipping(line);
    line.flag("--no-report", is_quiet_, "Do not measure the layers' noise and times");
    line.option("--measured-samples", "N", "Measure errors on at most this many (default 32)",
                [this](const std::string& value) {
                  config().measured_samples = parse_integer(value, 1, INT32_MAX);
                });
    line.flag("--realize", realizes_, "Make an int8 model of one from --do-simulation");
    common_.declare(line);
  }

  void declare_ranges(CommandLine& line) {
    line.option(
        "--calibrate-mode", "MODE",
        "min_max (the default), percentile, kl_divergence, or global_scale, which needs no data",
        [this](const std::string& value) {
          config().calibrate_mode =
              static_cast<CalibrateMode>(parse_choice(value, enum_names(CalibrateMode())));
        });
    line.option("--global-scale", "X", "The magnitude that global_scale assumes (default 8)",
                [this](const std::string& value) { config().global_scale = parse_amount(value); });
    line.option("--percentile", "P", "The percentage that percentile keeps (default 99.999)",
                [this](const std::string& value) { config().percentile = parse_amount(value); });
    line.flag(
        "--dynamic", [this] { config().dynamic = true; },
        "Scale each token as the model runs: for transformers, and needs no data");
  }

  void declare_rounding(CommandLine& line) {
    line.option("--weight-scale", "max|power2", "How a weight's scale is chosen (default max)",
                [this](const std::string& value) {
                  config().weight_scale =
                      static_cast<WeightScale>(parse_choice(value, enum_names(WeightScale())));
                });
    line.flag(
        "--per-tensor", [this] { config().per_channel = false; },
        "One scale for each weight tensor, instead of for each channel");
    line.flag(
        "--no-bias-correction", [this] { config().bias_correction = false; },
        "Do not shift biases by the mean error of the rounded weights");
    for (const auto& [name, bits] :
         {std::pair("--activation-bits", &QuantizeConfig::activation_bits),
          std::pair("--weight-bits", &QuantizeConfig::weight_bits)}) {
      line.option(name, "N", "From 2 to 8 (default 8)", [this, bits](const std::string& value) {
        config().*bits = static_cast<int>(parse_integer(value, 2, 8));
      });
    }
    line.option("--rounding", "even|upward", "Where ties go (default even)",
                [this](const std::string& value) {
                  constexpr std::array<std::string_view, 2> names = {"even", "upward"};
                  config().rounding = static_cast<dnn::Rounding>(parse_choice(value, names));
                });
    line.flag(
        "--do-simulation", [this] { config().do_simulation = true; },
        "Write a float model that computes the quantized result, and can be trained");
  }

  void declare_skipping(CommandLine& line) {
    line.option("--skip-conv-layers", "N[,N...]", "Leave these convolutions in float, from 0",
                [this](const std::string& value) {
                  for (size_t at = 0; at <= value.size();) {
                    const size_t end = std::min(value.find(',', at), value.size());
                    config().skip_conv_layers.push_back(
                        parse_integer(value.substr(at, end - at), 0, INT32_MAX));
                    at = end + 1;
                  }
                });
    line.flag(
        "--skip-dense-layer", [this] { config().skip_dense_layer = true; },
        "Leave all matrix products in float");
    line.option("--skip", "GLOB", "Leave the layers of this name in float",
                [this](const std::string& value) { config().skip_names.push_back(value); });
    line.option(
        "--error-budget", "X",
        "Return the noisiest layers to float until the outputs' relative error is at most X",
        [this](const std::string& value) { config().error_budget = parse_amount(value); });
    line.flag(
        "--skip-slower-layers", [this] { config().skip_slower_layers = true; },
        "Return the layers that measure no faster in int8 to float");
  }

  QuantizeConfig& config() { return config_ ? *config_ : config_.emplace(); }

  QuantizeConfig checked_config() {
    if (realizes_ && (config_ || !files_.empty())) {
      fail<UsageError>("--realize keeps the model's scales, so it takes no data and no settings");
    }
    QuantizeConfig settings = config();
    settings.report = !files_.empty() && !is_quiet_;
    settings.threads = common_.compile().threads;
    settings.on_progress = show_progress;
    try {
      settings.check();
    } catch (const Error& error) {
      fail<UsageError>(error.what());
    }
    return settings;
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
    const QuantizeConfig settings = checked_config();
    check_writable(target_);
    const Network network = common_.open(path_).network;
    const Quantized result = realizes_ ? Quantized{realize_quantization(network)}
                                       : quantize(network, settings, calibration(network));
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
  // Nothing until an option sets some part of it.
  std::optional<QuantizeConfig> config_;
  bool is_quiet_ = false;
  bool realizes_ = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_quantize() { return std::make_unique<Quantize>(); }

}  // namespace graft::command
