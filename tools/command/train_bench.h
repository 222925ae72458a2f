// `graft bench --train`.
#pragma once

#include <optional>

#include "graft/tools/command/common_options.h"
#include "graft/train/trainer.h"

namespace graft::command {

/// A step of forward, cross-entropy, backward and SGD with momentum, as a model to time.
class TrainBench {
 public:
  void declare(CommandLine& line);
  bool is_asked_for() const { return is_asked_for_; }

  /// Compiles the step, which lives as long as this, and adds what else it takes to `inputs`.
  Model& compile(const Network& network, const CompileOptions& options, NamedTensors& inputs);
  /// The losses of the first few steps, of which `step` has taken one.
  static std::vector<float> first_losses(Model& step);

 private:
  bool is_asked_for_ = false;
  std::string labels_path_;
  std::optional<double> learning_rate_;
  std::optional<train::Trainer> trainer_;
};

}  // namespace graft::command
