// Seeded shapes and strides for tests of kernels that take any rank.
#pragma once

#include <numeric>
#include <vector>

#include "graft/graph/tensor_generator.h"

namespace graft {

template <class T>
T pick(Random& random, const std::vector<T>& choices) {
  return choices[random.integer(0, std::ssize(choices) - 1)];
}

/// One to five axes, with sizes around the vector widths and at most `limit` elements.
inline TensorShape ragged_shape(Random& random, size_t limit = 3000) {
  for (;;) {
    TensorShape shape;
    for (int64_t rank = random.integer(1, 5); rank > 0; --rank) {
      shape.push_back(pick<int64_t>(random, {1, 1, 2, 2, 3, 3, 4, 5, 8, 9, 16, 17, 35, 67, 130}));
    }
    if (shape.total_nr_elems() <= limit) return shape;
  }
}

/// `shape` with about half of its sizes set to 1.
inline TensorShape with_unit_axes(Random& random, TensorShape shape) {
  for (int axis = 0; axis < shape.ndim; ++axis) {
    if (random.integer(0, 1) == 0) shape[axis] = 1;
  }
  return shape;
}

/// `shape` with its axes stored in any order, and some of them reversed or with gaps.
inline TensorLayout scrambled(Random& random, const TensorShape& shape, DType dtype) {
  std::vector<int> order(shape.ndim);
  std::iota(order.begin(), order.end(), 0);
  for (int i = 1; i < shape.ndim; ++i) std::swap(order[i], order[random.integer(0, i)]);
  TensorLayout layout(shape, dtype);
  int64_t extent = 1;
  for (const int axis : order) {
    layout.stride[axis] = extent * pick<int64_t>(random, {1, 1, 1, 1, 1, -1, 2});
    extent = std::abs(layout.stride[axis]) * shape[axis];
  }
  return layout;
}

/// A type of each element size, and most often float32.
inline DType any_element_size(Random& random) {
  using enum DType;
  return pick<DType>(random, {Float32, Float32, Float32, Uint8, Float16, Int64});
}

inline std::vector<DType> all_dtypes() {
  std::vector<DType> dtypes(enum_names(DType{}).size());
  for (size_t i = 0; i < dtypes.size(); ++i) dtypes[i] = static_cast<DType>(i);
  return dtypes;
}

/// A tensor of one axis.
template <class T = float>
HostTensorND list(const std::vector<std::type_identity_t<T>>& values) {
  return HostTensorND::of<T>({values.size()}, values);
}

}  // namespace graft
