// Data parallelism.
#pragma once

#include <memory>
#include <span>

namespace graft::train {

/// The processes that train one model together, each on its shard of every batch.
class Group {
 public:
  virtual ~Group() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Replaces each value with its sum over the members, with the same bits in all of them. Throws
  /// if a member is lost.
  virtual void sum(std::span<float> values) = 0;
};

/// The processes that MPICH's `mpiexec` started along with this one, or null if it runs alone. Only
/// then is the module with MPI loaded. A member that stays silent for `timeout_seconds` counts as
/// lost. A process can join once.
std::shared_ptr<Group> join_mpi(double timeout_seconds = 600);

}  // namespace graft::train
