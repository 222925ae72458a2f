// What a `Trainer` minimizes, which weights it changes, and how.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graft/dnn/optimizer_step.h"
#include "graft/graph/node.h"
#include "graft/graph/options.h"
#include "graft/graph/warning.h"
#include "graft/serialization/import_options.h"
#include "graft/train/group.h"

namespace graft::train {

/// Each is a mean over the batch, as in PyTorch, of the model's first output and the labels.
enum class Loss : uint8_t {
  /// Labels are class indices, or probabilities in the output's shape. A softmax that ends the
  /// model is taken into account.
  CrossEntropy,
  /// Labels lie from 0 to 1. A sigmoid that ends the model is taken into account.
  BinaryCrossEntropy,
  MeanSquaredError,
  L1,
};

/// As PyTorch's optimizers of the same names.
struct Optimizer {
  using Rule = dnn::OptimizerRule;

  Rule rule = Rule::Adam;
  double learning_rate = 3e-4;
  double weight_decay = 0;
  /// Unless 0, the gradients are scaled so that their joint L2 norm is at most this.
  double clip_norm = 0;
  /// For SGD.
  double momentum = 0.9;
  bool nesterov = false;
  /// For Adam and AdamW.
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

/// A linear warm-up, and then half a cosine that reaches 0 at `total_steps`, unless that is 0.
struct RateSchedule {
  int64_t warmup_steps = 0;
  int64_t total_steps = 0;

  /// The share of the learning rate for a step, counted from 0.
  double operator()(int64_t step) const;
};

/// The defaults both train from scratch and fine-tune a classifier.
struct TrainOptions {
  Loss loss = Loss::CrossEntropy;
  /// In place of `loss`: builds a mean over the batch, with one element.
  std::function<SymbolVar(SymbolVar output, SymbolVar labels)> custom_loss;
  Optimizer optimizer;

  /// Unless 0, the last matrix product or convolution gets fresh weights for this many classes.
  /// They are trained whatever the globs say.
  int64_t classes = 0;
  /// Globs, which match a weight by its name or by that of a node that reads it. Unless `trained`
  /// is empty, only its matches are trained, and a full name there may be of any float constant.
  /// The matches of `frozen` never are.
  std::vector<std::string> trained;
  std::vector<std::string> frozen;
  /// Batch normalization keeps to its stored statistics. Otherwise it takes each batch's and
  /// updates the stored ones, except where its scale and bias are frozen.
  bool frozen_statistics = false;

  /// Unless 0, a larger batch goes through in pieces of this size, whose gradients are accumulated.
  int64_t micro_batch = 0;
  /// For dropout, shuffling and a new head.
  uint64_t seed = 0;
  /// Null for a process that trains alone.
  std::shared_ptr<Group> group;
  CompileOptions compile;
  /// Hears why a model trains slower than it might. It may be empty.
  std::function<void(const std::string& message)> warn = print_warning;
};

}  // namespace graft::train
