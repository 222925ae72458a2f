#include "graft/opr/axes.h"

#include "graft/dnn/error.h"

namespace graft::opr {

std::bitset<max_rank> axis_set(const std::vector<int64_t>& axes, int rank) {
  GRAFT_CHECK(rank <= max_rank, "expected a rank of at most ", max_rank, ", got ", rank);
  std::bitset<max_rank> set;
  for (const int64_t axis : axes) set.set(normalize_axis(axis, rank));
  GRAFT_CHECK(set.count() == axes.size(), "expected distinct axes, got ", axes);
  return set;
}

}  // namespace graft::opr
