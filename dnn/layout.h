// Shapes, strided layouts, and views of memory that someone else owns.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <string>

#include "graft/dnn/dtype.h"

namespace graft {

/// The most axes that a tensor may have.
inline constexpr int max_rank = 12;

/// The sizes of a tensor's axes. `TensorShape{}` has rank 0 and one element; a size may be 0.
struct TensorShape {
  int ndim = 0;
  std::array<int64_t, max_rank> dims{};

  TensorShape() = default;
  template <std::integral... Sizes>
    requires(sizeof...(Sizes) > 0 && sizeof...(Sizes) <= max_rank)
  TensorShape(Sizes... sizes) : ndim(sizeof...(Sizes)), dims{static_cast<int64_t>(sizes)...} {}
  /// Throws above `max_rank`.
  explicit TensorShape(std::span<const int64_t> sizes);

  int64_t& operator[](size_t axis) { return dims[axis]; }
  int64_t operator[](size_t axis) const { return dims[axis]; }
  const int64_t* begin() const { return dims.data(); }
  const int64_t* end() const { return dims.data() + ndim; }
  /// Appends an axis. Throws above `max_rank`.
  void push_back(int64_t size);

  /// The product of the sizes. Throws on a negative size, or a product too large to address.
  size_t total_nr_elems() const;
  /// The product of the sizes of axes [first, last).
  int64_t product(int first, int last) const;

  bool eq_shape(const TensorShape& other) const;
  friend bool operator==(const TensorShape& a, const TensorShape& b) { return a.eq_shape(b); }
  /// As "[1, 3, 224, 224]".
  std::string to_string() const;
};

/// `axis` counted from the front; a negative one counts from the back. Throws when out of range.
int normalize_axis(int64_t axis, int rank);

/// A shape with an element type and a stride, in elements, for each axis. Strides may be zero or
/// negative.
struct TensorLayout : TensorShape {
  std::array<int64_t, max_rank> stride{};
  DType dtype = DType::Float32;

  TensorLayout() = default;
  /// The contiguous, row-major layout.
  TensorLayout(const TensorShape& shape, DType element_type = DType::Float32);

  const TensorShape& shape() const { return *this; }
  bool is_contiguous() const;
  /// The size of the elements, were they contiguous.
  size_t bytes() const { return total_nr_elems() * size_of(dtype); }

  /// The same memory with axis i taken from axis `order[i]`.
  TensorLayout permuted(std::span<const int64_t> order) const;
  /// The same memory seen as `target` by NumPy's rules, with zero strides on repeated axes.
  TensorLayout broadcast_to(const TensorShape& target) const;

  friend bool operator==(const TensorLayout& a, const TensorLayout& b);
  /// As "float32[1, 3]", followed by the strides unless contiguous.
  std::string to_string() const;
};

/// Memory seen through a layout. `data` is the element whose indices are all 0.
struct TensorView {
  void* data = nullptr;
  TensorLayout layout;

  /// The data as `T`. Throws unless that is the element type.
  template <class T>
  T* ptr() const {
    expect_dtype(dtype_of<T>);
    return static_cast<T*>(data);
  }

  /// The elements `begin`, `begin + step`, ... (`count` of them) of one axis.
  TensorView sliced(int axis, int64_t begin, int64_t count, int64_t step = 1) const;

 private:
  void expect_dtype(DType asked) const;
};

}  // namespace graft
