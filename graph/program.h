// The inside of an executable, which its planner and its contexts share.
#pragma once

#include <map>

#include "graft/dnn/locks.h"
#include "graft/graph/executable.h"
#include "graft/graph/packed_weight.h"
#include "graft/graph/plan_cache.h"

namespace graft {

class FastRun;

struct Executable::Program {
  Program(const Network& network, const CompileOptions& options);

  /// The shared copy of a constant in `packing`'s format, which stays as long as the executable.
  std::shared_ptr<PackedWeight> packed_constant(Weight& weight, const dnn::Packing& packing);
  /// The slot where each context keeps its copy of a parameter in `packing`'s format.
  Slot packed_parameter_slot(const Weight& weight, const dnn::Packing& packing);
  size_t packed_bytes() const;
  /// Makes its subgraphs, at any depth, use `plans` and `fast_run`.
  void share_with_subgraphs();

  const Schedule schedule;
  const dnn::AlgorithmPolicy policy;
  /// The compiled subgraphs of the nodes that have some, by position in the schedule.
  std::map<size_t, std::vector<std::shared_ptr<const Executable>>> subgraphs;
  /// Its subgraphs keep their plans here too, so that one budget covers all.
  std::shared_ptr<PlanCache> plans;
  /// Null unless the options ask for it.
  std::shared_ptr<FastRun> fast_run;
  std::atomic<uint64_t> nr_segments = 0;

 private:
  using PackingKey = std::pair<const Weight*, std::string>;

  mutable dnn::Mutex mutex_;
  std::map<PackingKey, std::shared_ptr<PackedWeight>> packed_constants_;
  std::map<PackingKey, Slot> packed_parameters_;
};

}  // namespace graft
