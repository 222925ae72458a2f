#include "graft/graph/program.h"

#include "graft/graph/fast_run.h"
#include "graft/graph/packed_weight.h"

namespace graft {

Executable::Program::Program(const Network& network, const CompileOptions& options)
    : schedule(network),
      policy{.reference_only = options.graph_opt_level == 0,
             .preferred = options.preferred_algorithms},
      plans(std::make_shared<PlanCache>(options.plan_cache_bytes)),
      fast_run(options.fast_run || !options.fast_run_cache.empty()
                   ? std::make_shared<FastRun>(options)
                   : nullptr) {}

void Executable::Program::share_with_subgraphs() {
  for (const auto& [position, executables] : subgraphs) {
    for (const auto& executable : executables) {
      executable->program().plans = plans;
      executable->program().fast_run = fast_run;
      executable->program().share_with_subgraphs();
    }
  }
}

std::shared_ptr<PackedWeight> Executable::Program::packed_constant(Weight& weight,
                                                                   const dnn::Packing& packing) {
  std::shared_ptr<PackedWeight> packed = weight.packed(packing);
  const std::scoped_lock lock(mutex_);
  packed_constants_.try_emplace({&weight, packing.format}, packed);
  return packed;
}

Slot Executable::Program::packed_parameter_slot(const Weight& weight, const dnn::Packing& packing) {
  const std::scoped_lock lock(mutex_);
  const auto next = static_cast<Slot>(schedule.nr_slots + packed_parameters_.size());
  return packed_parameters_.try_emplace({&weight, packing.format}, next).first->second;
}

size_t Executable::Program::packed_bytes() const {
  const std::scoped_lock lock(mutex_);
  size_t bytes = 0;
  for (const auto& [key, packed] : packed_constants_) bytes += packed->bytes();
  return bytes;
}

}  // namespace graft
