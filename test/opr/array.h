// A slow and plain tensor of doubles, for writing an operator's definition index by index.
#pragma once

#include <functional>

#include "graft/graph/tensor.h"

namespace graft::test {

/// One position on each axis.
using Index = TensorShape;

/// Visits in row-major order.
void for_each_index(const TensorShape& shape, const std::function<void(const Index&)>& visit);

struct Array {
  /// Zeros.
  explicit Array(const TensorShape& sizes) : shape(sizes), values(sizes.total_nr_elems()) {}
  Array(const TensorShape& sizes, const std::function<double(const Index&)>& element);
  explicit Array(const HostTensorND& tensor);

  /// Broadcasts: leading positions are dropped, and any position is 0 on an axis of size 1.
  double& operator[](const Index& index) { return values.at(offset(index)); }
  double operator[](const Index& index) const { return values.at(offset(index)); }
  size_t offset(const Index& index) const;

  Array reshaped(const TensorShape& sizes) const;
  Array transposed(const std::vector<int64_t>& order) const;

  TensorShape shape;
  std::vector<double> values;
};

using Arrays = std::vector<Array>;

/// By NumPy's rules, for shapes that suit them.
TensorShape broadcast_shape(const TensorShape& a, const TensorShape& b);

/// `index` with another position on `axis`, where a negative axis counts from the back.
Index with(Index index, int64_t axis, int64_t position);

/// NCHW to NHWC and back, at any rank.
std::vector<int64_t> channels_to_back(int rank);
std::vector<int64_t> channels_to_front(int rank);

/// Applies to `g` the transpose of `map`, a linear function of arrays of `shape`.
Array adjoint(const std::function<Array(const Array&)>& map, const TensorShape& shape,
              const Array& g);

}  // namespace graft::test
