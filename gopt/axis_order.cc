#include "graft/gopt/axis_order.h"

#include <algorithm>
#include <numeric>

#include "graft/opr/transpose.h"

namespace graft::gopt {

const Order& order_of(SymbolVar transposed) {
  return transposed.owner().cast_final_safe<opr::Transpose>().param().order;
}

Order identity_order(int rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order composed(const Order& first, const Order& second) {
  Order order = second.empty() ? first : second;
  if (!first.empty() && !second.empty()) {
    for (int64_t& axis : order) axis = first[axis];
  }
  return std::ranges::is_sorted(order) ? Order() : order;
}

Order channels_last_order(int rank) {
  Order order(rank);
  for (int axis = 0; axis < rank; ++axis) order[ChannelsLast::moved_axis(axis, rank)] = axis;
  return order;
}

Order matrix_transposition(SymbolVar x) {
  Order order = identity_order(x.type().shape.rank());
  std::swap(order.back(), order[order.size() - 2]);
  return order;
}

}  // namespace graft::gopt
