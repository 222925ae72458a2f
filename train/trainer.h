// Training any model, one step at a time. docs/training.md is the manual.
//
//   train::Trainer trainer(read_network("model.onnx"));
//   const float loss = trainer.step({{{"image", images}}, labels});
//   write_network(trainer.trained(), "trained.onnx");
#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "graft/model/model.h"
#include "graft/train/options.h"

namespace graft::train {

/// Every tensor has the samples along its first axis.
struct Batch {
  NamedTensors inputs;
  HostTensorND labels;
};

/// Means over samples.
struct Score {
  double loss = 0;
  /// From 0 to 1, for the two cross-entropies.
  std::optional<double> accuracy;
};

/// Holds a model's parameters and the optimizer's state, and compiles a step for each shape of
/// batch. Batches may have any size, whatever the model declares. One thread at a time uses it.
class Trainer {
 public:
  /// Constants are copied. A parameter of `network` is trained in place.
  explicit Trainer(const Network& network, TrainOptions options = {});
  Trainer(Trainer&& other) noexcept;
  Trainer& operator=(Trainer&& other) noexcept;
  ~Trainer();

  /// Updates the weights once, at the learning rate times `rate_share`, and gives the loss before
  /// that. If the loss is not finite, the weights stay and the step does not count. In a group,
  /// every member calls this with its shard, which may be empty.
  float step(const Batch& batch, double rate_share = 1);
  /// With stored statistics and without dropout.
  Score evaluate(const Batch& batch);
  /// Throws unless batches like `example` fit the model, and all `labels` are in range.
  void check(const Batch& example, const HostTensorND& labels);

  int64_t nr_steps() const;
  const TrainOptions& options() const;
  /// The weights that are trained, whose elements steps overwrite.
  NamedTensors weights() const;
  /// The model outside training. What is compiled from it follows the steps.
  const Network& network() const;
  /// The same with the present weights as constants, to save or to run at full speed. Throws if one
  /// is not finite.
  Network trained() const;

  /// Whatever else must be equal for a run to go on from a checkpoint, by name. Loading compares
  /// those that both it and the file have.
  using Settings = std::map<std::string, std::string>;
  /// Writes the weights, the statistics, the optimizer's state, the seed and the number of steps.
  /// Throws, and keeps an earlier file, if any is not finite.
  void save_checkpoint(const std::filesystem::path& path, const Settings& settings = {}) const;
  /// Throws, and changes nothing, if the file is damaged or of another kind of run.
  void load_checkpoint(const std::filesystem::path& path, const Settings& settings = {});

  /// The next step on a whole batch, to time, profile or draw. Its first output is the loss. Runs
  /// update the weights but do not count. The model is valid until the trainer's next call.
  std::pair<Model&, NamedTensors> compiled_step(const Batch& batch);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace graft::train
