// The options that leave out passes, and show what they do.
#pragma once

#include "graft/graph/options.h"
#include "graft/tools/command/command_line.h"

namespace graft::command {

class PassLog {
 public:
  /// Sets the callbacks of `options` as the words ask. They refer to this object.
  void declare(CommandLine& line, CompileOptions& options);

  /// For each network that is about to be compiled. Notes a pass to print that will not run.
  void begin(const Network& network, const CompileOptions& options) const;

 private:
  void after_pass(std::string_view pass, const Network& network) const;
  void dump(std::string_view stage, const std::string& text) const;

  std::vector<std::string> printed_;
  std::string folder_;
  mutable int nr_dumps_ = 0;
};

}  // namespace graft::command
