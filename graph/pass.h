// The passes that optimize a network when it is compiled.
//
//   GRAFT_REGISTER_PASS({"my_fusion", "Fuses a and b.", 2, Pass::fusion, run});
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graft/graph/at_start.h"
#include "graft/graph/network.h"

namespace graft {

/// A step of optimization, and its place among the others.
struct Pass {
  /// The orders at which the built-in stages begin. A pass with a smaller order runs earlier.
  static constexpr int inlining = 50;
  static constexpr int folding = 100;
  static constexpr int simplification = 200;
  static constexpr int fusion = 300;
  static constexpr int layout = 400;
  static constexpr int cleanup = 500;

  /// Unique among passes. `CompileOptions::disabled_passes` takes it.
  std::string name;
  std::string description;
  /// The lowest `graph_opt_level` at which it runs, from 1.
  int level = 2;
  /// Passes of equal order run by name. By default a pass comes just before the built-in fusions.
  int order = fusion - 1;
  /// Changes the network and keeps its results. It is called for each subgraph too.
  std::function<void(Network& network, const CompileOptions& options)> run;
};

/// Adds a pass to every later compilation. Throws if the name is taken.
void register_pass(Pass pass);

/// All of them, in the order in which they run.
std::vector<const Pass*> registered_passes();

/// Runs the passes that `options` select. The network moves to a new graph whenever that frees
/// nodes. Throws on an unknown name in `disabled_passes`; an error from a pass names the pass.
void run_passes(Network& network, const CompileOptions& options);

/// Calls `change` on a clone of each subgraph that a node of `network` holds, and puts the results
/// in their place. `change` recurses if it wants to. Returns whether any subgraph changed.
bool change_subgraphs(Network& network,
                      const std::function<void(Network& body, const OperatorNode& holder)>& change);

}  // namespace graft

/// Registers a pass as the program starts.
#define GRAFT_REGISTER_PASS(...) GRAFT_DETAIL_AT_START(::graft::register_pass(__VA_ARGS__))
