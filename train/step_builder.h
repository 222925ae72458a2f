// The networks that a `Trainer` runs. The first output of each is the loss.
#pragma once

#include "graft/train/objective.h"
#include "graft/train/trainable.h"

namespace graft::train {

/// The names of the inputs that these networks have besides the model's.
namespace input {
inline constexpr const char* labels = "train/labels";
/// As `opr::KeyedRandom` takes it.
inline constexpr const char* key = "train/key";
/// The others have rank 0.
inline constexpr const char* learning_rate = "train/learning_rate";
/// An int64 that counts from 1.
inline constexpr const char* step = "train/step";
/// The part of the batch that a piece is.
inline constexpr const char* share = "train/share";
inline constexpr const char* loss = "train/loss";
}  // namespace input

/// The types of a batch.
struct BatchLayout {
  std::vector<TensorShape> inputs;
  TensorLayout labels;

  friend bool operator==(const BatchLayout& a, const BatchLayout& b) = default;
};

struct Step {
  Network network;
  LabelRange range;
};

/// The optimizer's tensors for each weight, zero at first. Throws on a setting out of range.
std::vector<std::vector<Parameter>> make_optimizer_state(const Optimizer& optimizer,
                                                         const std::vector<Parameter>& weights);

struct StepBuilder {
  const TrainOptions& options;
  const Trainable& model;
  const std::vector<std::vector<Parameter>>& optimizer_state;
  /// Those of the model's that are updated.
  std::span<const Parameter> statistics;
  /// The sum of gradients for each weight, which only `accumulation` and `update` need.
  std::span<const Parameter> sums;

  /// Forward, backward and the update.
  Step whole(const BatchLayout& batch) const;
  /// Forward and backward. It adds the gradients, times the share, to the sums.
  Step accumulation(const BatchLayout& batch) const;
  /// The update from the sums.
  Step update() const;
  /// Forward, outside training. A second output is the accuracy, if the loss has one.
  Step evaluation(const BatchLayout& batch) const;
};

}  // namespace graft::train
