#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "graft/dnn/thread_pool.h"
#include "graft/model/formats.h"
#include "graft/tools/command/report.h"
#include "graft/tools/command/train_data.h"
#include "graft/tools/command/train_progress.h"
#include "graft/tools/command/values.h"

namespace graft::command {
namespace {

using Rule = train::Optimizer::Rule;
using train::Loss;

constexpr int64_t largest_count = int64_t{1} << 30;

// The processes on one machine share its processors.
int threads_of_member() {
  const char* const neighbours = std::getenv("MPI_LOCALNRANKS");
  const int64_t count = neighbours != nullptr ? parse_integer(neighbours, 1, largest_count) : 1;
  return static_cast<int>(std::max<int64_t>(dnn::available_threads() / count, 1));
}

Json result_json(const std::string& path, const train::Progress& end,
                 const std::vector<train::Progress>& epochs) {
  Json list = Json::array();
  const auto scores = [](const train::Progress& progress) {
    Json object = {{"epoch", progress.epoch}};
    if (progress.seconds > 0) object["loss"] = progress.loss;
    if (const std::optional<train::Score>& score = progress.validation) {
      object["validation_loss"] = score->loss;
      if (score->accuracy) object["validation_accuracy"] = *score->accuracy;
    }
    return object;
  };
  for (const train::Progress& epoch : epochs) list.push_back(scores(epoch));
  Json object = {{"path", path}};
  object.update(scores(end));
  object.update({{"steps", end.step}, {"seconds", end.seconds}, {"epochs", list}});
  return object;
}

class Train final : public Subcommand {
  void declare(CommandLine& line) override {
    line.argument("MODEL", path_, model_help);
    declare_target(line, target_);
    data_.declare(line);
    declare_model(line);
    declare_optimizer(line);
    declare_run(line);
    declare_checkpoints(line);
    common_.declare(line, {.differentiates = true});
  }

  void declare_model(CommandLine& line) {
    line.section("MODEL");
    line.count("--classes", "Put on a new head for N classes", options_.classes, 1, largest_count);
    line.option("--freeze", "GLOB", "Keep the weights, or those of the nodes, with such names",
                options_.frozen);
    line.option("--train-only", "GLOB", "Train only such weights", options_.trained);
    line.flag("--freeze-statistics", options_.frozen_statistics,
              "Normalize by the stored statistics, not by each batch's");
    line.choice("--loss", "What to minimize (default cross-entropy)", options_.loss,
                {{"cross-entropy", Loss::CrossEntropy},
                 {"binary-cross-entropy", Loss::BinaryCrossEntropy},
                 {"bce", Loss::BinaryCrossEntropy},
                 {"mse", Loss::MeanSquaredError},
                 {"l1", Loss::L1}});
  }

  void declare_optimizer(CommandLine& line) {
    train::Optimizer& optimizer = options_.optimizer;
    line.section("OPTIMIZER");
    line.choice("--optimizer", "How weights follow their gradients (default adam)", optimizer.rule,
                {{"adam", Rule::Adam}, {"adamw", Rule::AdamW}, {"sgd", Rule::Sgd}});
    line.amount("--learning-rate", "X", "The peak (default 3e-4)", optimizer.learning_rate, 3e38);
    line.amount("--momentum", "X", "For sgd (default 0.9)", optimizer.momentum, 1);
    line.amount("--weight-decay", "X",
                "Pull weights toward 0 (default 0.01 for adamw, otherwise 0)", weight_decay_);
    line.amount("--clip-norm", "X", "Limit the gradients' joint L2 norm", optimizer.clip_norm);
    line.amount("--warmup", "SHARE",
                "The share of the steps over which the rate rises (default 0.05)", fit_.warmup, 1);
    line.choice("--schedule", "The rate after that (default cosine)", fit_.decay,
                {{"cosine", true}, {"constant", false}});
  }

  void declare_run(CommandLine& line) {
    line.section("RUN");
    line.count("--epochs", cat("Passes over the samples (default ", fit_.epochs, ')'), fit_.epochs,
               1, largest_count);
    line.count("--batch-size", cat("In all processes together (default ", fit_.batch_size, ')'),
               fit_.batch_size, 1, largest_count);
    line.count("--accumulate", "Take one step for every N batches", accumulation_, 1,
               largest_count);
    line.count("--seed", "For shuffling, dropout and a new head (default 0)", options_.seed, 0,
               INT64_MAX);
    line.flag("--no-shuffle", [this] { fit_.shuffle = false; }, "Keep the samples' order");
    line.amount("--peer-timeout", "S",
                "Under mpiexec: seconds after which a silent process is lost (default 600)",
                timeout_seconds_);
  }

  void declare_checkpoints(CommandLine& line) {
    line.section("CHECKPOINTS");
    line.option("--checkpoint", "FILE", "Where to keep the run's state (default OUT.checkpoint)",
                [this](const std::string& text) { fit_.checkpoint = text; });
    line.amount("--checkpoint-every", "S", "Seconds between two (default 60)",
                fit_.checkpoint_seconds);
    line.flag("--resume", fit_.resume, "Go on from the checkpoint, if there is one");
    line.require([this] {
      if (fit_.checkpoint.empty()) fit_.checkpoint = target_ + ".checkpoint";
      GRAFT_CHECK(!same_place(fit_.checkpoint, target_) && !same_place(fit_.checkpoint, path_),
                  "--checkpoint: expected another file than MODEL and OUT");
    });
  }

  int run() override {
    // Not a member, so that a failure takes it down while the exception is on its way.
    const std::shared_ptr<train::Group> group = train::join_mpi(timeout_seconds_);
    leads_ = group == nullptr || group->rank() == 0;
    OpenedNetwork opened = common_.open(path_);
    // A new head owes nothing to the old numbering.
    if (options_.classes != 0) train::set_class_names(opened.network, {});
    train::Dataset data = data_.training(opened, common_.picture());
    fit_.validation = data_.validation(opened.network, common_.picture(), data);
    train::Trainer trainer(opened.network, options_for(group));
    if (leads_) {
      check_writable(target_);
      introduce(trainer, data);
    }
    return fit_and_write(trainer, data);
  }

  static bool same_place(const std::filesystem::path& a, const std::filesystem::path& b) {
    std::error_code error;
    return weakly_canonical(a, error) == weakly_canonical(b, error) && !error;
  }

  train::TrainOptions options_for(const std::shared_ptr<train::Group>& group) {
    train::TrainOptions options = options_;
    options.group = group;
    options.compile = common_.compile();
    if (!leads_) options.warn = nullptr;
    if (group != nullptr && options.compile.threads == 0) {
      options.compile.threads = threads_of_member();
    }
    const double usual_decay = options.optimizer.rule == Rule::AdamW ? 0.01 : 0;
    options.optimizer.weight_decay = weight_decay_.value_or(usual_decay);
    if (accumulation_ > 1) {
      const int members = group != nullptr ? group->size() : 1;
      options.micro_batch = (fit_.batch_size + members - 1) / members;
      fit_.batch_size *= accumulation_;
    }
    return options;
  }

  void introduce(const train::Trainer& trainer, const train::Dataset& data) const {
    const NamedTensors weights = trainer.weights();
    double count = 0;
    for (const NamedTensor& weight : weights) count += static_cast<double>(weight.tensor.size());
    const size_t classes = data.class_names().size();
    std::cerr << cat("training ", count_text(count), " parameters in ", weights.size(),
                     " tensors on ", data.size(), " samples",
                     classes > 0 ? cat(" of ", classes, " classes") : "", '\n');
    std::error_code ignored;
    const std::string checkpoint = quote(fit_.checkpoint.string());
    if (exists(fit_.checkpoint, ignored)) {
      note(fit_.resume ? cat("going on from ", checkpoint)
                       : cat("starting anew, since --resume is not given, over ", checkpoint));
    } else if (fit_.resume) {
      note(cat("starting from the beginning, since there is no ", checkpoint));
    }
  }

  int fit_and_write(train::Trainer& trainer, const train::Dataset& data) {
    ProgressPrinter printer(fit_.epochs);
    std::vector<train::Progress> epochs;
    fit_.on_progress = [&](const train::Progress& progress) {
      if (leads_) printer.show(progress);
      if (progress.ends_epoch) epochs.push_back(progress);
    };
    const Interruption interruption;
    fit_.should_stop = [] { return Interruption::signal() != 0; };
    const train::Progress end = fit(trainer, data, fit_);
    printer.end_line();
    if (end.step < end.nr_steps) {
      if (leads_) {
        note(cat("stopped after step ", end.step, " of ", end.nr_steps, "; --resume goes on from ",
                 quote(fit_.checkpoint.string())));
      }
      return 128 + (Interruption::signal() != 0 ? Interruption::signal() : SIGINT);
    }
    if (!leads_) return 0;
    Network trained = trainer.trained();
    if (!data.class_names().empty()) train::set_class_names(trained, data.class_names());
    write_network(trained, target_);
    if (common_.json()) print_json(result_json(target_, end, epochs));
    return 0;
  }

  CommonOptions common_;
  DataOptions data_;
  train::TrainOptions options_;
  train::FitOptions fit_;
  std::string path_;
  std::string target_;
  std::optional<double> weight_decay_;
  double timeout_seconds_ = 600;
  int64_t accumulation_ = 1;
  bool leads_ = true;
};

}  // namespace

std::unique_ptr<Subcommand> make_train() { return std::make_unique<Train>(); }

}  // namespace graft::command
