// `run`, and `grad`, which runs a model's gradients.

#include <charconv>

#include "graft/model/observer.h"
#include "graft/model/summary.h"
#include "graft/serialization/npy.h"
#include "graft/tools/command/common_options.h"
#include "graft/tools/command/output_folder.h"
#include "graft/tools/command/report.h"
#include "graft/train/gradients.h"

namespace graft::command {
namespace {

std::string summary_text(const HostTensorND& tensor) {
  if (tensor.empty()) return "empty";
  const TensorSummary summary = summarize(tensor);
  return cat("min ", significant(summary.min, 6), ", max ", significant(summary.max, 6), " at ",
             summary.argmax, ", mean ", significant(summary.mean, 6),
             summary.nr_nans > 0 ? cat(", ", summary.nr_nans, " NaN") : "");
}

void print_as_json(const NamedTensors& outputs) {
  Json list = Json::array();
  for (const auto& [name, tensor] : outputs) {
    const TensorSummary summary = summarize(tensor);
    list.push_back(tensor_json(name, {tensor.dtype(), tensor.shape()}));
    list.back().update({{"min", summary.min},
                        {"max", summary.max},
                        {"argmax", summary.argmax},
                        {"mean", summary.mean},
                        {"nans", summary.nr_nans}});
  }
  print_json({{"outputs", list}});
}

std::string output_name(size_t number) { return cat("output_", number, ".npy"); }

void write_outputs(const NamedTensors& outputs, const std::filesystem::path& folder) {
  prepare_folder(folder, [&](const std::string& name) {
    size_t number = 0;
    std::from_chars(name.data() + name.find('_') + 1, name.data() + name.size(), number);
    return name == output_name(number) && number >= outputs.size();
  });
  for (size_t i = 0; i < outputs.size(); ++i) {
    serialization::save_npy(outputs[i], folder / output_name(i));
  }
}

class Run : public Subcommand {
 public:
  explicit Run(CommonOptions::Work work = {}) : work_(work) {}

 protected:
  void declare(CommandLine& line) override {
    line.argument("MODEL", path_, model_help);
    line.option("--output-dir", "DIR",
                "Write output_0.npy, output_1.npy and so on there, in place of an earlier run's",
                output_folder_);
    line.flag("--stop-at-nan", stops_at_nan_, "Fail at the first NaN, and name its node");
    common_.declare(line, work_);
  }

  virtual void prepare(OpenedNetwork& /*opened*/) const {}

 private:
  int run() override {
    OpenedNetwork opened = common_.open(path_);
    prepare(opened);
    const NamedTensors inputs = common_.inputs(opened, Missing::Fail);
    Model model(opened.network, common_.compile());
    const NamedTensors outputs =
        common_.first_run(model, inputs, stops_at_nan_ ? stop_at_nan : nullptr);
    if (!output_folder_.empty()) write_outputs(outputs, output_folder_);
    if (common_.json()) {
      print_as_json(outputs);
      return 0;
    }
    Table table("lll");
    for (const auto& [name, tensor] : outputs) {
      table.add({name, tensor.layout().to_string(), summary_text(tensor)});
    }
    table.print();
    return 0;
  }

  CommonOptions::Work work_;
  CommonOptions common_;
  std::string path_;
  std::string output_folder_;
  bool stops_at_nan_ = false;
};

class Grad final : public Run {
 public:
  Grad() : Run({.differentiates = true}) {}

 private:
  void declare(CommandLine& line) override {
    line.list_option("--wrt", "NAME", "Inputs, weights or inner tensors, or globs of weights",
                     options_.wrt);
    line.option("--output-grad", "FILE", "The gradient of the first output (default: ones)",
                [this](const std::string& value) {
                  seed_file_ = value;
                  options_.takes_output_grad = true;
                });
    line.flag("--batch-statistics", options_.batch_statistics,
              "Normalize by the batch's statistics, as in training");
    line.require([this] { GRAFT_CHECK(!options_.wrt.empty(), "--wrt is required"); });
    Run::declare(line);
  }

  void prepare(OpenedNetwork& opened) const override {
    opened.network = train::gradient_network(opened.network, options_);
    if (options_.takes_output_grad) opened.files[opened.network.inputs.back().name()] = seed_file_;
  }

  train::GradientOptions options_;
  std::string seed_file_;
};

}  // namespace

std::unique_ptr<Subcommand> make_grad() { return std::make_unique<Grad>(); }
std::unique_ptr<Subcommand> make_run() { return std::make_unique<Run>(); }

}  // namespace graft::command
