#include "graft/tools/command/train_progress.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <iostream>

#include "graft/tools/command/report.h"

namespace graft::command {
namespace {

constexpr std::array signals = {SIGINT, SIGTERM};
std::atomic<int> received = 0;

std::string duration_text(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return cat(whole, " s");
  if (whole < 3600) return cat(whole / 60, " min ", whole % 60, " s");
  return cat(whole / 3600, " h ", whole / 60 % 60, " min");
}

std::string line_of(const train::Progress& progress, int64_t nr_epochs) {
  std::string line = cat("epoch ", progress.epoch, '/', nr_epochs, "  step ", progress.step, '/',
                         progress.nr_steps, "  loss ", significant(progress.loss, 4));
  if (const std::optional<train::Score>& score = progress.validation) {
    line += cat("  validation loss ", significant(score->loss, 4));
    if (score->accuracy) line += cat(", accuracy ", fixed(*score->accuracy * 100, 2), '%');
  }
  return progress.step == progress.nr_steps
             ? cat(line, "  took ", duration_text(progress.seconds))
             : cat(line, "  ", duration_text(progress.seconds_left), " left");
}

}  // namespace

ProgressPrinter::ProgressPrinter(int64_t nr_epochs)
    : nr_epochs_(nr_epochs), is_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressPrinter::show(const train::Progress& progress) {
  // A log gets its first estimate early, and then fewer lines.
  const double pause = is_terminal_ ? 0.2 : std::clamp(shown_at_, 2., 30.);
  if (!progress.ends_epoch && progress.seconds - shown_at_ < pause) return;
  shown_at_ = progress.seconds;
  is_line_open_ = is_terminal_ && !progress.ends_epoch;
  std::cerr << cat(is_terminal_ ? "\r\033[K" : "", line_of(progress, nr_epochs_),
                   is_line_open_ ? "" : "\n");
}

void ProgressPrinter::end_line() {
  if (std::exchange(is_line_open_, false)) std::cerr << '\n';
}

Interruption::Interruption() {
  struct sigaction action{};
  action.sa_handler = [](int number) { received = number; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &action, &before_[i]);
}

Interruption::~Interruption() {
  for (size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &before_[i], nullptr);
}

int Interruption::signal() { return received; }

}  // namespace graft::command
