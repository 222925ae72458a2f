#include "graft/train/fit.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "graft/dnn/thread_pool.h"
#include "graft/graph/entry_point.h"
#include "graft/graph/tensor_generator.h"

namespace graft::train {
namespace {

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// This process's part in its trainer's group, or all of the work if it has none.
class Member {
 public:
  explicit Member(const Trainer& trainer)
      : group_(trainer.options().group.get()),
        rank_(group_ != nullptr ? group_->rank() : 0),
        size_(group_ != nullptr ? group_->size() : 1),
        threads_(trainer.options().compile.threads) {
    if (threads_ == 0) threads_ = dnn::available_threads();
  }

  bool leads() const { return rank_ == 0; }

  // Of the batch that starts at `first`.
  Batch shard(const Dataset& data, int64_t first, int64_t batch_size) const {
    const int64_t count = std::min(batch_size, data.size() - first);
    const int64_t begin = count * rank_ / size_;
    return data.batch(first + begin, count * (rank_ + 1) / size_ - begin, threads_);
  }

  void sum(std::span<float> values) const {
    if (group_ != nullptr) group_->sum(values);
  }

  bool anyone(bool says) const {
    std::array votes = {says ? 1.F : 0.F};
    sum(votes);
    return votes[0] > 0;
  }

  bool agree_on(int64_t number) const {
    // In digits, which floats hold exactly.
    std::array<float, 8> digits{};
    for (size_t i = 0; leads() && i < digits.size(); ++i) {
      digits[i] = static_cast<float>((number >> (8 * i)) & 0xff);
    }
    sum(digits);
    int64_t leaders = 0;
    for (size_t i = 0; i < digits.size(); ++i) leaders |= std::llround(digits[i]) << (8 * i);
    return !anyone(leaders != number);
  }

 private:
  Group* group_;
  int rank_;
  int size_;
  int threads_;
};

void check_batch_size(int64_t batch_size) {
  GRAFT_CHECK(batch_size > 0, "expected a batch size of at least 1, got ", batch_size);
}

// Tries the first batch and the last, which may be shorter.
void check_data(Trainer& trainer, const Dataset& data, int64_t batch_size) {
  const Member member(trainer);
  for (const int64_t first : {int64_t{0}, (data.size() - 1) / batch_size * batch_size}) {
    const Batch example = member.shard(data, first, batch_size);
    if (example.labels.shape(0) == 0) continue;
    trainer.check(example, first == 0 ? data.all_labels() : example.labels);
  }
}

// Nothing if any member was told to stop.
std::optional<Score> score(Trainer& trainer, const Dataset& data, int64_t batch_size,
                           const std::function<bool()>& should_stop) {
  const Member member(trainer);
  double loss = 0;
  double right = 0;
  bool has_accuracy = false;
  bool stops = false;
  for (int64_t first = 0; first < data.size() && !stops; first += batch_size) {
    const Batch batch = member.shard(data, first, batch_size);
    const auto count = static_cast<double>(batch.labels.shape(0));
    if (count == 0) continue;
    const Score part = trainer.evaluate(batch);
    loss += count * part.loss;
    right += count * part.accuracy.value_or(0);
    has_accuracy = part.accuracy.has_value();
    stops = should_stop && should_stop();
  }
  if (member.anyone(stops)) return std::nullopt;
  std::array sums = {static_cast<float>(loss), static_cast<float>(right)};
  member.sum(sums);
  const auto size = static_cast<double>(data.size());
  return Score{sums[0] / size,
               member.anyone(has_accuracy) ? std::optional(sums[1] / size) : std::nullopt};
}

class Run {
 public:
  Run(Trainer& trainer, const Dataset& data, const FitOptions& options)
      : trainer_(trainer),
        data_(data),
        options_(options),
        member_(trainer),
        batch_size_(std::min(options.batch_size, data.size())),
        steps_per_epoch_((data.size() + batch_size_ - 1) / batch_size_),
        settings_{{"number of samples", cat(data.size())},
                  {"batch size", cat(batch_size_)},
                  {"order", options.shuffle ? "shuffled" : "as given"},
                  {"list of classes", cat(data.class_names())}} {
    progress_.nr_steps = options.epochs * steps_per_epoch_;
    progress_.loss = NAN;
    const double warmup_steps = options.warmup * static_cast<double>(progress_.nr_steps);
    schedule_ = {std::llround(warmup_steps), options.decay ? progress_.nr_steps : 0};
  }

  Progress run() {
    start();
    while (progress_.step < progress_.nr_steps && !is_told_to_stop()) run_epoch();
    GRAFT_CHECK(saved_step_ == progress_.step || save(), "training has diverged: after step ",
                progress_.step, " the loss is no longer finite", what_is_kept());
    if (first_step_ >= progress_.nr_steps) validate();
    return progress_;
  }

 private:
  void start() {
    std::error_code ignored;
    if (options_.resume && exists(options_.checkpoint, ignored)) {
      trainer_.load_checkpoint(options_.checkpoint, settings_);
      saved_step_ = trainer_.nr_steps();
    }
    first_step_ = progress_.step = trainer_.nr_steps();
    GRAFT_CHECK(member_.agree_on(first_step_),
                "the processes start from different steps: all must see the same checkpoint");
    progress_.epoch = (first_step_ + steps_per_epoch_ - 1) / steps_per_epoch_;
    if (saved_step_ != first_step_) save();
    saved_at_ = started_at_ = now();
  }

  bool is_told_to_stop() {
    stops_ = stops_ || member_.anyone(options_.should_stop && options_.should_stop());
    return stops_;
  }

  void run_epoch() {
    progress_.epoch = progress_.step / steps_per_epoch_ + 1;
    progress_.validation.reset();
    const uint64_t seed = Random(~trainer_.options().seed).bits() + progress_.epoch;
    const Dataset ordered = options_.shuffle ? data_.shuffled(Random(seed).bits()) : data_;
    double losses = 0;
    double nr_samples = 0;
    do {
      const int64_t first = progress_.step % steps_per_epoch_ * batch_size_;
      const auto count = static_cast<double>(std::min(batch_size_, data_.size() - first));
      batch_ = member_.shard(ordered, first, batch_size_);
      losses += count * take_step();
      nr_samples += count;
      progress_.loss = losses / nr_samples;
      progress_.ends_epoch = ++progress_.step % steps_per_epoch_ == 0;
      if (is_time_to_save()) save();
      if (progress_.ends_epoch) validate();
      report();
    } while (!progress_.ends_epoch && !is_told_to_stop());
  }

  float take_step() {
    const float loss = trainer_.step(batch_, schedule_(progress_.step));
    GRAFT_CHECK(std::isfinite(loss), "the loss of step ", progress_.step + 1, " is ",
                std::isnan(loss) ? "NaN" : "infinite",
                ": the data hold such a number, or the learning rate is too high", what_is_kept());
    return loss;
  }

  void validate() {
    if (!options_.validation) return;
    progress_.validation = score(trainer_, *options_.validation, batch_size_, options_.should_stop);
  }

  void report() {
    progress_.seconds = now() - started_at_;
    progress_.seconds_left = progress_.seconds / static_cast<double>(progress_.step - first_step_) *
                             static_cast<double>(progress_.nr_steps - progress_.step);
    if (options_.on_progress) options_.on_progress(progress_);
  }

  bool is_time_to_save() const {
    const double passed = now() - saved_at_;
    return passed >= options_.checkpoint_seconds ||
           (progress_.ends_epoch && passed >= 20 * saving_seconds_);
  }

  // False if the last step has ruined the model, which must not replace a good checkpoint.
  bool save() {
    if (options_.checkpoint.empty() || !member_.leads()) return true;
    const double began = now();
    if (!batch_.labels.empty() && !std::isfinite(trainer_.evaluate(batch_).loss)) return false;
    try {
      trainer_.save_checkpoint(options_.checkpoint, settings_);
    } catch (const FileError& error) {
      fail<FileError>(error.what(), what_is_kept());
    } catch (const AbortedError&) {
      throw;
    } catch (const Error& error) {
      fail(error.what(), what_is_kept());
    }
    saved_step_ = progress_.step;
    saved_at_ = now();
    saving_seconds_ = saved_at_ - began;
    return true;
  }

  std::string what_is_kept() const {
    if (saved_step_ < 0 || !member_.leads()) return "";
    return cat("; ", quote(options_.checkpoint.string()), " holds step ", saved_step_);
  }

  Trainer& trainer_;
  const Dataset& data_;
  const FitOptions& options_;
  Member member_;
  int64_t batch_size_;
  int64_t steps_per_epoch_;
  Trainer::Settings settings_;
  RateSchedule schedule_;
  Progress progress_;
  // Of the last step.
  Batch batch_;
  int64_t first_step_ = 0;
  int64_t saved_step_ = -1;
  bool stops_ = false;
  double started_at_ = 0;
  double saved_at_ = 0;
  double saving_seconds_ = 0;
};

}  // namespace

Progress fit(Trainer& trainer, const Dataset& data, const FitOptions& options) {
  return entry_point([&] {
    check_batch_size(options.batch_size);
    GRAFT_CHECK(options.epochs >= 0 && options.epochs <= INT64_MAX / 2 / data.size(),
                "expected a number of epochs that is at least 0 and can be counted, got ",
                options.epochs);
    GRAFT_CHECK(options.warmup >= 0 && options.warmup <= 1,
                "expected a warm-up from 0 to 1 of the steps, got ", options.warmup);
    const int64_t batch_size = std::min(options.batch_size, data.size());
    check_data(trainer, data, batch_size);
    try {
      if (options.validation) check_data(trainer, *options.validation, batch_size);
    } catch (Error& error) {
      error.add_context("validation");
      throw;
    }
    return Run(trainer, data, options).run();
  });
}

Score evaluate(Trainer& trainer, const Dataset& data, int64_t batch_size) {
  return entry_point([&] {
    check_batch_size(batch_size);
    return score(trainer, data, std::min(batch_size, data.size()), nullptr).value_or(Score());
  });
}

}  // namespace graft::train
