// Running another program as a filter.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace graft::viz {

struct ProcessResult {
  enum class End : uint8_t { Exited, Signalled, TimedOut, NotStarted };

  End end = End::Exited;
  /// The exit status, the signal, or the `errno` that kept it from starting.
  int code = 0;
  std::string output;
  /// The start of its standard error.
  std::string messages;
};

/// Runs the program `words[0]`, without a shell. A name without '/' is looked for on the PATH.
ProcessResult run_process(std::vector<std::string> words, std::string_view input,
                          std::chrono::duration<double> time_limit);

}  // namespace graft::viz
