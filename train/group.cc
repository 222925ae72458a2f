#include "graft/train/group.h"

#include <cstdlib>
#include <string_view>

#include "graft/dnn/error.h"
#include "graft/graph/module.h"
#include "graft/train/mpi_module.h"

namespace graft::train {
namespace {

bool counts_several(const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr && *value != '\0' && std::string_view(value) != "1";
}

}  // namespace

std::shared_ptr<Group> join_mpi(double timeout_seconds) {
  // Each process would take itself for the only one, and all would write the same files.
  if (counts_several("OMPI_COMM_WORLD_SIZE")) {
    fail<UnsupportedError>("expected the mpiexec of MPICH, got that of Open MPI");
  }
  if (!counts_several("PMI_SIZE")) return nullptr;
  const auto join = reinterpret_cast<decltype(&graft_join_mpi)>(
      load_module({"train", "libgraft_mpi.so", "graft_join_mpi", "several processes", "MPICH"}));
  std::shared_ptr<Group> group;
  join(group, timeout_seconds);
  return group;
}

}  // namespace graft::train
