#include "graft/dnn/layout.h"

#include <algorithm>

#include "graft/dnn/error.h"

namespace graft {
namespace {

// Leaves room to multiply by an element size and to add a few such byte counts.
constexpr int64_t max_elements = int64_t{1} << 48;

}  // namespace

TensorShape::TensorShape(std::span<const int64_t> sizes) {
  GRAFT_CHECK(sizes.size() <= max_rank, "a tensor has at most ", max_rank, " axes, got ",
              sizes.size());
  for (const int64_t size : sizes) dims[ndim++] = size;
}

void TensorShape::push_back(int64_t size) {
  GRAFT_CHECK(ndim < max_rank, "a tensor has at most ", max_rank, " axes");
  dims[ndim++] = size;
}

size_t TensorShape::total_nr_elems() const {
  // Empty tensors are bounded too, since their strides multiply the other sizes.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : *this) {
    GRAFT_CHECK(size >= 0, "shape ", *this, " has a negative size");
    empty |= size == 0;
    const bool overflow = __builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count);
    GRAFT_CHECK(!overflow && count <= max_elements, "shape ", *this, " has too many elements");
  }
  return empty ? 0 : count;
}

int64_t TensorShape::product(int first, int last) const {
  int64_t count = 1;
  for (int axis = first; axis < last; ++axis) count *= dims[axis];
  return count;
}

bool TensorShape::eq_shape(const TensorShape& other) const {
  return std::equal(begin(), end(), other.begin(), other.end());
}

std::string TensorShape::to_string() const { return cat(std::span(begin(), end())); }

int normalize_axis(int64_t axis, int rank) {
  GRAFT_CHECK(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

TensorLayout::TensorLayout(const TensorShape& shape, DType element_type)
    : TensorShape(shape), dtype(element_type) {
  static_cast<void>(total_nr_elems());  // Refuses sizes whose strides would overflow.
  int64_t step = 1;
  for (int axis = ndim - 1; axis >= 0; --axis) {
    stride[axis] = step;
    step *= dims[axis];
  }
}

bool TensorLayout::is_contiguous() const {
  if (total_nr_elems() == 0) return true;
  int64_t step = 1;
  for (int axis = ndim - 1; axis >= 0; --axis) {
    if (dims[axis] != 1 && stride[axis] != step) return false;
    step *= dims[axis];
  }
  return true;
}

TensorLayout TensorLayout::permuted(std::span<const int64_t> order) const {
  GRAFT_CHECK(std::ssize(order) == ndim, "order ", order, " does not fit shape ", shape());
  TensorLayout result = *this;
  std::array<bool, max_rank> taken{};
  for (int axis = 0; axis < ndim; ++axis) {
    const int source = normalize_axis(order[axis], ndim);
    GRAFT_CHECK(!std::exchange(taken[source], true), "order ", order, " repeats an axis");
    result.dims[axis] = dims[source];
    result.stride[axis] = stride[source];
  }
  return result;
}

TensorLayout TensorLayout::broadcast_to(const TensorShape& target) const {
  GRAFT_CHECK(ndim <= target.ndim, "cannot broadcast ", shape(), " to ", target);
  TensorLayout result(target, dtype);
  for (int axis = 0; axis < target.ndim; ++axis) {
    const int source = axis - (target.ndim - ndim);
    const bool repeated = source < 0 || dims[source] == 1;
    GRAFT_CHECK(repeated || dims[source] == target[axis], "cannot broadcast ", shape(), " to ",
                target);
    result.stride[axis] = repeated ? 0 : stride[source];
  }
  return result;
}

bool operator==(const TensorLayout& a, const TensorLayout& b) {
  return a.dtype == b.dtype && a.eq_shape(b) &&
         std::equal(a.stride.begin(), a.stride.begin() + a.ndim, b.stride.begin());
}

std::string TensorLayout::to_string() const {
  if (is_contiguous()) return cat(dtype, shape());
  return cat(dtype, shape(), " with strides ", std::span(stride.data(), ndim));
}

TensorView TensorView::sliced(int axis, int64_t begin, int64_t count, int64_t step) const {
  axis = normalize_axis(axis, layout.ndim);
  TensorView result = *this;
  result.layout.dims[axis] = count;
  if (count == 0) return result;
  int64_t last = 0;
  const bool overflow =
      __builtin_mul_overflow(count - 1, step, &last) || __builtin_add_overflow(last, begin, &last);
  GRAFT_CHECK(
      count > 0 && !overflow && std::min(begin, last) >= 0 && std::max(begin, last) < layout[axis],
      count, " elements from ", begin, " in steps of ", step, " do not fit axis ", axis, " of ",
      layout.shape());
  const int64_t offset = begin * layout.stride[axis] * static_cast<int64_t>(size_of(layout.dtype));
  result.data = static_cast<std::byte*>(data) + offset;
  if (count > 1) result.layout.stride[axis] *= step;
  return result;
}

void TensorView::expect_dtype(DType asked) const {
  GRAFT_CHECK(asked == layout.dtype, "a ", layout.dtype, " tensor was accessed as ", asked);
}

}  // namespace graft
