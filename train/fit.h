// Whole runs of training: epochs, the schedule, validation and checkpoints.
#pragma once

#include "graft/train/dataset.h"

namespace graft::train {

/// Where a run of `fit` stands.
struct Progress {
  /// The one that the last step belongs to, from 1.
  int64_t epoch = 0;
  /// How many steps have been taken, and how many the run has.
  int64_t step = 0;
  int64_t nr_steps = 0;
  bool ends_epoch = false;
  /// The mean over the epoch so far, or over its part since the run resumed. NaN before a step.
  double loss = 0;
  /// At the end of an epoch, if there are samples to validate on.
  std::optional<Score> validation;
  double seconds = 0;
  double seconds_left = 0;
};

/// The length, the schedule and the checkpoints of a run.
struct FitOptions {
  int64_t epochs = 3;
  /// The samples of one step, in all members of a group together. An epoch's last may have fewer.
  int64_t batch_size = 32;
  /// The share of the steps over which the learning rate rises.
  double warmup = 0.05;
  /// Whether it then falls to 0 along a cosine.
  bool decay = true;
  bool shuffle = true;
  std::optional<Dataset> validation;

  /// Unless this is empty, it is written at the start and the end, every `checkpoint_seconds`, and
  /// after each epoch unless that would take over a twentieth of the time.
  std::filesystem::path checkpoint;
  double checkpoint_seconds = 60;
  /// Goes on from the checkpoint, if there is one.
  bool resume = false;

  /// Called after each step.
  std::function<void(const Progress& progress)> on_progress;
  /// Asked between batches. If it says so in any member of the group, the run ends early.
  std::function<bool()> should_stop;
};

/// Goes on from the trainer's count of steps to the last epoch's end. However often a run stops and
/// resumes, it ends on the same bits. Throws before the first step if the data do not fit the
/// model, and at a loss that is not finite, which leaves the last checkpoint as it is.
Progress fit(Trainer& trainer, const Dataset& data, const FitOptions& options = {});

/// Over all of `data`, which the members of a group share out.
Score evaluate(Trainer& trainer, const Dataset& data, int64_t batch_size = 32);

}  // namespace graft::train
