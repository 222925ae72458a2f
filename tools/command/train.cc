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

template <class T>
void declare_choice(CommandLine& line, const std::string& name, T& value,
                    const std::vector<std::pair<std::string, T>>& choices,
                    const std::string& help) {
  std::string names;
  for (const auto& choice : choices) names += cat(names.empty() ? "" : "|", choice.first);
  line.option(name, names, help, [=, &value](const std::string& text) {
    const auto found = std::ranges::find(choices, text, &std::pair<std::string, T>::first);
    GRAFT_CHECK(found != choices.end(), "expected one of ", names, ", got ", quote(text));
    value = found->second;
  });
}

void declare_count(CommandLine& line, const std::string& name, int64_t& value, int64_t least,
                   const std::string& help) {
  line.option(name, "N", help, [=, &value](const std::string& text) {
    value = parse_integer(text, least, largest_count);
  });
}

void declare_amount(CommandLine& line, const std::string& name, double& value,
                    const std::string& help, double limit = 1e30) {
  line.option(name, "X", help, [=, &value](const std::string& text) {
    value = parse_amount(text);
    GRAFT_CHECK(value < limit, "expected a number below ", limit, ", got ", text);
  });
}

// The processes on one machine share its processors.
int threads_of_member() {
  const char* const neighbours = std::getenv("MPI_LOCALNRANKS");
  const int64_t count = neighbours != nullptr ? parse_integer(neighbours, 1, largest_count) : 1;
  return static_cast<int>(std::max<int64_t>(dnn::available_threads() / count, 1));
}

Json result_json(const train::Progress& end, const std::vector<train::Progress>& epochs) {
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
  Json object = scores(end);
  object.update({{"steps", end.step}, {"seconds", end.seconds}, {"epochs", list}});
  return object;
}

class Train final : public Subcommand {
  void declare(CommandLine& line) override {
    line.argument("MODEL", path_, model_help);
    line.argument("OUT", target_, "The trained model to write, as .graft or .onnx");
    data_.declare(line);
    declare_model(line);
    declare_optimizer(line);
    declare_run(line);
    common_.declare(line);
  }

  void declare_model(CommandLine& line) {
    declare_count(line, "--classes", options_.classes, 1, "Put on a new head for N classes");
    line.option("--freeze", "GLOB", "Keep the weights, or those of the nodes, with such names",
                options_.frozen);
    line.option("--train", "GLOB", "Train only such weights", options_.trained);
    line.flag("--freeze-statistics", options_.frozen_statistics,
              "Normalize by the stored statistics, not by each batch's");
    declare_choice(line, "--loss", options_.loss,
                   {{"cross-entropy", Loss::CrossEntropy},
                    {"binary-cross-entropy", Loss::BinaryCrossEntropy},
                    {"bce", Loss::BinaryCrossEntropy},
                    {"mse", Loss::MeanSquaredError},
                    {"l1", Loss::L1}},
                   "What to minimize (default cross-entropy)");
  }

  void declare_optimizer(CommandLine& line) {
    train::Optimizer& optimizer = options_.optimizer;
    declare_choice(line, "--optimizer", optimizer.rule,
                   {{"adam", Rule::Adam}, {"adamw", Rule::AdamW}, {"sgd", Rule::Sgd}},
                   "Default adam");
    declare_amount(line, "--learning-rate", optimizer.learning_rate, "The peak (default 3e-4)",
                   3e38);
    declare_amount(line, "--momentum", optimizer.momentum, "For sgd (default 0.9)", 1);
    declare_amount(line, "--weight-decay", weight_decay_, "Default 0.01 for adamw, otherwise 0");
    declare_amount(line, "--clip", optimizer.clip_norm, "Limit the gradients' joint L2 norm");
    declare_amount(line, "--warmup", fit_.warmup,
                   "The share of the steps over which the rate rises (default 0.05)", 1);
    declare_choice(line, "--schedule", fit_.decay, {{"cosine", true}, {"constant", false}},
                   "The rate after that (default cosine)");
  }

  void declare_run(CommandLine& line) {
    declare_count(line, "--epochs", fit_.epochs, 1, cat("Default ", fit_.epochs));
    declare_count(line, "--batch-size", fit_.batch_size, 1,
                  cat("In all processes together (default ", fit_.batch_size, ')'));
    declare_count(line, "--accumulate", accumulation_, 1, "Take one step for every N batches");
    line.option(
        "--seed", "N", "For shuffling, dropout and a new head (default 0)",
        [this](const std::string& text) { options_.seed = parse_integer(text, 0, INT64_MAX); });
    line.flag("--no-shuffle", [this] { fit_.shuffle = false; }, "Keep the samples' order");
    line.option("--checkpoint", "FILE", "Where to keep the run's state (default OUT.checkpoint)",
                [this](const std::string& text) { fit_.checkpoint = text; });
    declare_amount(line, "--checkpoint-every", fit_.checkpoint_seconds, "Seconds (default 60)");
    line.flag("--resume", fit_.resume, "Go on from the checkpoint, if there is one");
    declare_amount(line, "--timeout", timeout_seconds_,
                   "Under mpiexec: seconds after which a silent process is lost (default 600)");
  }

  int run() override {
    data_.check();
    if (fit_.checkpoint.empty()) fit_.checkpoint = target_ + ".checkpoint";
    if (same_place(fit_.checkpoint, target_) || same_place(fit_.checkpoint, path_)) {
      fail<UsageError>("--checkpoint: expected another file than MODEL and OUT");
    }
    // Not a member, so that a failure takes it down while the exception is on its way.
    const std::shared_ptr<train::Group> group = train::join_mpi(timeout_seconds_);
    leads_ = group == nullptr || group->rank() == 0;
    OpenedNetwork opened = common_.open(path_);
    // A new head owes nothing to the old numbering.
    if (options_.classes != 0) opened.network.metadata.erase("classes");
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
    options.optimizer.weight_decay = weight_decay_ >= 0 ? weight_decay_ : usual_decay;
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
    if (!data.class_names().empty()) {
      trained.metadata["classes"] =
          Json(data.class_names()).dump(-1, ' ', false, Json::error_handler_t::replace);
    }
    write_network(trained, target_);
    if (common_.json()) print_json(result_json(end, epochs));
    return 0;
  }

  CommonOptions common_;
  DataOptions data_;
  train::TrainOptions options_;
  train::FitOptions fit_;
  std::string path_;
  std::string target_;
  // Negative unless it is given.
  double weight_decay_ = -1;
  double timeout_seconds_ = 600;
  int64_t accumulation_ = 1;
  bool leads_ = true;
};

}  // namespace

std::unique_ptr<Subcommand> make_train() { return std::make_unique<Train>(); }

}  // namespace graft::command
