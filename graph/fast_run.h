// Choosing algorithms by timing them, and remembering the choices.
#pragma once

#include "graft/dnn/locks.h"
#include "graft/graph/choice_file.h"
#include "graft/graph/operator.h"
#include "graft/graph/options.h"

namespace graft {

/// The processor's model and the instruction set in use, which choices are good for.
std::string fast_run_processor();

/// One for an executable and its subgraphs. Safe from several threads.
class FastRun {
 public:
  explicit FastRun(const CompileOptions& options);

  /// For `AlgorithmPolicy::choose`, while `op` is bound. A problem is timed only once.
  std::string_view choose(const Operator& op, const dnn::Operation& operation,
                          const dnn::Problem& problem);

  /// Adds the new choices to the cache file. A failure is only a notice.
  void save();

 private:
  void load();
  void notify(const std::string& message) const;

  const std::string processor_ = fast_run_processor();
  const std::string path_;
  const std::function<void(const std::string&)> warn_;
  // Held during a race too, since two at once would time each other.
  dnn::WorkMutex mutex_;
  bool is_loaded_ = false;
  bool can_save_ = true;
  Choices choices_;
  Choices unsaved_;
};

}  // namespace graft
