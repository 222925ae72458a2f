// What `graft train` shows while it runs, and how it hears Ctrl-C.
#pragma once

#include <array>
#include <csignal>

#include "graft/train/fit.h"

namespace graft::command {

/// Writes a line for each epoch to standard error. In between, it keeps one line up to date on a
/// terminal, and elsewhere adds one now and then.
class ProgressPrinter {
 public:
  explicit ProgressPrinter(int64_t nr_epochs);
  ProgressPrinter(const ProgressPrinter&) = delete;
  ProgressPrinter& operator=(const ProgressPrinter&) = delete;
  ~ProgressPrinter() { end_line(); }

  void show(const train::Progress& progress);
  /// Makes room for another message.
  void end_line();

 private:
  int64_t nr_epochs_;
  bool is_terminal_;
  bool is_line_open_ = false;
  double shown_at_ = 0;
};

/// While it lives, the first SIGINT or SIGTERM is only noted. A second ends the program.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  /// 0 if none has come.
  static int signal();

 private:
  std::array<struct sigaction, 2> before_{};
};

}  // namespace graft::command
