// A network after its passes, which any number of contexts run at once.
#pragma once

#include "graft/graph/network.h"

namespace graft {

/// Holds the optimized graph, its packed weights and a cache of plans. Safe from several threads.
class Executable {
  struct Key {
    explicit Key() = default;
  };

 public:
  /// Optimizes a copy of `network`, which is not needed afterwards. Weights are shared.
  static std::shared_ptr<const Executable> make(const Network& network,
                                                const CompileOptions& options = {});
  /// Internal. For `make` alone.
  Executable(Key key, Network network, CompileOptions options);
  ~Executable();
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  /// The graph as it runs. Its inputs and outputs are the original's, in the same order.
  const Network& network() const { return network_; }
  const CompileOptions& options() const { return options_; }

  /// The memory of the cached plans, at most `CompileOptions::plan_cache_bytes`.
  size_t plan_cache_bytes() const;
  /// How many plans, or segments of plans, have been made so far.
  size_t nr_plans_made() const;
  /// The memory of the constants' packed copies.
  size_t packed_bytes() const;
  /// Forgets the cached plans. Packed weights stay.
  void trim() const;

  /// Internal. What contexts need, from "graft/graph/program.h".
  struct Program;
  /// Internal.
  Program& program() const { return *program_; }

 private:
  Network network_;
  CompileOptions options_;
  std::unique_ptr<Program> program_;
};

}  // namespace graft
