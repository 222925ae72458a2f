#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "graft/dnn/kernel.h"
#include "graft/graph/warning.h"

namespace graft {

class OperatorNode;
struct Network;

/// Told that the pattern of `rule` matched at `node`, and why nothing was rewritten.
using DeclineLog =
    std::function<void(std::string_view rule, const OperatorNode& node, std::string_view reason)>;

/// How a graph is compiled and run.
struct CompileOptions {
  /// 0 runs the graph as written, on reference algorithms. 1 simplifies it and uses fast
  /// algorithms. 2 also fuses operators and changes layouts.
  int graph_opt_level = 2;
  /// 0 means all that the process may use. A context can change its own count.
  int threads = 0;
  /// Algorithms to use wherever they apply, best first: "onednn", or "Convolution/onednn".
  std::vector<std::string> preferred_algorithms;
  /// Passes to leave out, by name.
  std::vector<std::string> disabled_passes;
  /// Treats the parameters that nothing updates as constants, with the values that they have now.
  bool freeze_parameters = false;
  /// The budget of the cache of plans, of which there is one for each set of input shapes.
  size_t plan_cache_bytes = size_t{32} << 20;
  /// The bytes of activations that recomputation aims for in a backward pass. 0 means no limit.
  size_t activation_budget = 0;
  /// Chooses among the algorithms that apply by timing them, the first time a problem is planned.
  bool fast_run = false;
  /// Implies `fast_run`, and keeps the choices for later processes in this file. It need not exist,
  /// and may be shared.
  std::filesystem::path fast_run_cache;
  /// Fills memory with NaN before each kernel gets it, to expose reads of what was never written.
  bool poison_memory = false;
  /// Called with the graph as each pass leaves it.
  std::function<void(std::string_view pass, const Network& network)> after_pass;
  /// Called for each fusion that was declined.
  DeclineLog on_declined;
  /// Told of trouble that stops nothing, such as a damaged `fast_run_cache`, whenever a plan is
  /// made. It may be empty.
  std::function<void(const std::string& message)> warn = print_warning;
};

}  // namespace graft
