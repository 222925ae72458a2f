// The tensor that owns memory.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "graft/dnn/layout.h"

namespace graft {

/// A contiguous, row-major tensor. Copies share their elements, as with `std::shared_ptr`; `clone`
/// and `copy_from` copy them.
class HostTensorND {
 public:
  /// An empty tensor, of shape [0].
  HostTensorND() = default;
  explicit HostTensorND(DType dtype) : layout_(TensorShape{0}, dtype) {}
  /// Allocates, 64-byte aligned. The elements are not initialized.
  explicit HostTensorND(const TensorShape& shape, DType dtype = DType::Float32);

  static HostTensorND zeros(const TensorShape& shape, DType dtype = DType::Float32);
  /// Filled with `value`, converted to `dtype`.
  static HostTensorND full(const TensorShape& shape, double value, DType dtype = DType::Float32);

  /// A copy of `values`: `HostTensorND::of<float>({2, 2}, {1, 2, 3, 4})`.
  template <class T>
  static HostTensorND of(const TensorShape& shape, const std::vector<T>& values) {
    HostTensorND tensor(shape, dtype_of<T>);
    tensor.expect_size(values.size());
    std::copy(values.begin(), values.end(), tensor.ptr<T>());
    return tensor;
  }

  /// A tensor in the caller's memory, which must be aligned to an element and hold `capacity`
  /// bytes. It never grows: a `resize` past `capacity` throws. `owner` is kept alive with the
  /// tensor.
  static HostTensorND borrow(void* data, size_t capacity, const TensorShape& shape, DType dtype,
                             const std::shared_ptr<const void>& owner = nullptr);
  template <class T>
  static HostTensorND borrow(std::span<T> elements, const TensorShape& shape) {
    void* data = const_cast<std::remove_const_t<T>*>(elements.data());
    return borrow(data, elements.size_bytes(), shape, dtype_of<T>);
  }

  /// Internal. Makes the elements of a deferred tensor, the same each time, from its sources.
  using Producer = std::function<HostTensorND(const std::vector<HostTensorND>& sources)>;
  /// Internal. A read-only tensor whose elements are made when they are first accessed, and then
  /// stay. This is for weights: those that kernels only pack never take memory of their own.
  static HostTensorND deferred(const TensorLayout& layout, std::vector<HostTensorND> sources,
                               Producer produce);
  /// Internal. The same elements. Deferred ones that are not there yet live only as long as the
  /// result.
  HostTensorND transient() const;

  const TensorShape& shape() const { return layout_; }
  int64_t shape(size_t axis) const { return layout_[axis]; }
  const TensorLayout& layout() const { return layout_; }
  DType dtype() const { return layout_.dtype; }
  size_t size() const { return layout_.total_nr_elems(); }
  size_t bytes() const { return layout_.bytes(); }
  bool empty() const { return size() == 0; }

  /// The bytes that it can be resized to without new memory.
  size_t capacity() const { return capacity_; }
  /// Internal. False if the memory is borrowed, or shared with another tensor.
  bool owns_memory_alone() const;

  /// The elements. Throws unless `T` is the element type.
  template <class T>
  T* ptr() {
    expect_dtype(dtype_of<T>);
    return static_cast<T*>(raw_ptr());
  }
  template <class T>
  const T* ptr() const {
    expect_dtype(dtype_of<T>);
    return static_cast<const T*>(raw_ptr());
  }
  void* raw_ptr() { return elements(); }
  const void* raw_ptr() const { return elements(); }
  TensorView view() const { return {elements(), layout_}; }

  /// The elements converted to `T`.
  template <class T>
  std::vector<T> to_vector() const {
    const HostTensorND converted = astype(dtype_of<T>);
    return {converted.ptr<T>(), converted.ptr<T>() + size()};
  }

  /// Changes the shape, and the type if given. The memory is kept where it is large enough;
  /// otherwise the elements are lost.
  HostTensorND& resize(const TensorShape& shape) { return resize(shape, dtype()); }
  HostTensorND& resize(const TensorShape& shape, DType dtype);
  /// Takes the shape, type and elements of `source`.
  HostTensorND& copy_from(const HostTensorND& source);
  /// Does nothing, since runs are synchronous. For programs that come from MegEngine.
  HostTensorND& sync() { return *this; }

  HostTensorND clone() const;
  /// The same elements, shared, in another shape of equal size.
  HostTensorND reshaped(const TensorShape& shape) const;
  /// The elements converted as by `opr::Cast`; shared if `dtype` is the type already.
  HostTensorND astype(DType dtype) const;
  /// True if the type, the shape and every bit are the same.
  bool identical_to(const HostTensorND& other) const;

  /// The type, the shape and the first few elements.
  std::string to_string() const;

 private:
  struct Deferred;

  void* elements() const { return deferred_ == nullptr ? data_.get() : make_elements(); }
  void* make_elements() const;
  void expect_dtype(DType asked) const;
  void expect_size(size_t count) const;

  TensorLayout layout_{TensorShape{0}};
  std::shared_ptr<void> data_;
  std::shared_ptr<Deferred> deferred_;
  size_t capacity_ = 0;
  bool borrowed_ = false;
};

/// There is one device, so its tensors are the host's.
using DeviceTensorND = HostTensorND;

}  // namespace graft
