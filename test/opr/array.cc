#include "test/opr/array.h"

#include <numeric>

namespace graft::test {

void for_each_index(const TensorShape& shape, const std::function<void(const Index&)>& visit) {
  Index index;
  index.ndim = shape.ndim;
  for (size_t left = shape.total_nr_elems(); left > 0; --left) {
    visit(index);
    for (int axis = shape.ndim - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) {
      index[axis] = 0;
    }
  }
}

Array::Array(const TensorShape& sizes, const std::function<double(const Index&)>& element)
    : shape(sizes) {
  for_each_index(sizes, [&](const Index& index) { values.push_back(element(index)); });
}

Array::Array(const HostTensorND& tensor)
    : shape(tensor.shape()), values(tensor.to_vector<double>()) {}

size_t Array::offset(const Index& index) const {
  int64_t result = 0;
  for (int axis = 0; axis < shape.ndim; ++axis) {
    const int64_t size = shape[axis];
    result = result * size + (size == 1 ? 0 : index[index.ndim - shape.ndim + axis]);
  }
  return result;
}

Array Array::reshaped(const TensorShape& sizes) const {
  Array result = *this;
  result.shape = sizes;
  return result;
}

Array Array::transposed(const std::vector<int64_t>& order) const {
  TensorShape sizes;
  for (const int64_t axis : order) sizes.push_back(shape[axis]);
  return {sizes, [&](const Index& to) {
            Index from = to;
            for (size_t i = 0; i < order.size(); ++i) from[order[i]] = to[i];
            return (*this)[from];
          }};
}

TensorShape broadcast_shape(const TensorShape& a, const TensorShape& b) {
  TensorShape result = a.ndim > b.ndim ? a : b;
  for (int i = 1; i <= std::min(a.ndim, b.ndim); ++i) {
    result[result.ndim - i] = a[a.ndim - i] == 1 ? b[b.ndim - i] : a[a.ndim - i];
  }
  return result;
}

Index with(Index index, int64_t axis, int64_t position) {
  index[axis < 0 ? axis + index.ndim : axis] = position;
  return index;
}

std::vector<int64_t> channels_to_back(int rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

std::vector<int64_t> channels_to_front(int rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Array adjoint(const std::function<Array(const Array&)>& map, const TensorShape& shape,
              const Array& g) {
  return {shape, [&](const Index& index) {
            Array unit(shape);
            unit[index] = 1;
            const std::vector<double> column = map(unit).values;
            return std::inner_product(column.begin(), column.end(), g.values.begin(), 0.0);
          }};
}

}  // namespace graft::test
