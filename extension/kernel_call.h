// What the functions of a custom operator are given.
#pragma once

#include "graft/dnn/thread_pool.h"
#include "graft/graph/operator.h"

namespace graft {

/// A node's attributes, with the defaults filled in.
class AttributeReader {
 public:
  /// Internal.
  explicit AttributeReader(const Attributes& attributes) : attributes_(&attributes) {}

  const Attributes& attributes() const { return *attributes_; }

  /// A number as any arithmetic type that holds it, or a reference to another kind of
  /// `AttributeValue`. Allocates nothing. Throws on an unknown name or another kind.
  template <class T>
  decltype(auto) attribute(std::string_view name) const {
    if constexpr (std::is_arithmetic_v<T>) {
      T number{};
      detail::read_attribute(find(name), number);
      return T{number};
    } else {
      return detail::held<T>(find(name), detail::kind_of<T>);
    }
  }

 private:
  const Attribute& find(std::string_view name) const;

  const Attributes* attributes_;
};

/// For a type relation: the inputs' types, and the attributes.
struct TypeQuery : Inference, AttributeReader {};

/// For a gradient rule: the node, the gradients of its outputs, and the attributes.
struct GradientQuery : GradQuery, AttributeReader {};

/// A contiguous, row-major tensor of `T` that is valid during a kernel's call. Indices are not
/// checked.
template <class T>
class TypedView {
 public:
  explicit TypedView(const TensorView& view)
      : data_(view.ptr<std::remove_const_t<T>>()),
        shape_(view.layout),
        size_(shape_.product(0, shape_.ndim)) {}

  const TensorShape& shape() const { return shape_; }
  /// A negative axis counts from the back. Throws if there is no such axis.
  int64_t shape(int axis) const { return shape_[normalize_axis(axis, shape_.ndim)]; }
  int64_t size() const { return size_; }

  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](int64_t place) const { return data_[place]; }
  /// Takes an index for each axis.
  T& operator()(std::integral auto... indices) const {
    int64_t place = 0;
    size_t axis = 0;
    ((place = place * shape_[axis++] + indices), ...);
    return data_[place];
  }

 private:
  T* data_;
  TensorShape shape_;
  int64_t size_;
};

/// What is settled when a node is planned. Inputs count as the operator's arguments do.
class KernelSetup : public AttributeReader {
 public:
  /// Internal.
  struct Bound;
  explicit KernelSetup(const Bound& bound);

  size_t nr_inputs() const;
  size_t nr_outputs() const;
  const TensorLayout& input_layout(size_t index) const;
  /// Throws if the shapes depend on data.
  const TensorLayout& output_layout(size_t index = 0) const;
  /// How many threads the kernel may use.
  int threads() const;

 protected:
  /// Internal.
  const Bound& bound() const { return *bound_; }

 private:
  const Bound* bound_;
};

/// One run of a kernel. Outputs start with arbitrary elements, and never overlap an input.
class KernelCall : public KernelSetup {
 public:
  /// Internal.
  KernelCall(const Bound& bound, const dnn::KernelArgs& args) : KernelSetup(bound), args_(args) {}
  KernelCall(const Bound& bound, const DynamicKernel::Args& args)
      : KernelSetup(bound), dynamic_(&args) {}

  /// These throw unless `T` is the element type.
  template <class T>
  TypedView<const T> input(size_t index) const {
    return TypedView<const T>(input_view(index));
  }
  template <class T>
  TypedView<T> output(size_t index = 0) const {
    return TypedView<T>(output_view(index));
  }
  /// The same of any type. An input must not be written.
  TensorView input_view(size_t index) const;
  TensorView output_view(size_t index = 0) const;

  /// How a `dynamic_kernel` gives an output its shape, before it asks for the output.
  void resize_output(size_t index, const TensorShape& shape) const;

  /// Scratch memory with arbitrary content.
  template <class T = std::byte>
  std::span<T> workspace() const {
    return as<T>(workspace_bytes());
  }
  /// Memory of the running context: zero at first and when its size changes, and kept between runs.
  template <class T = std::byte>
  std::span<T> state() const {
    return as<T>(state_bytes());
  }

  /// Splits [0, size) among the threads and calls `function(begin, end, piece)`, where `piece` is
  /// below `threads()`. An item takes about `cost` simple operations; little work is not split.
  template <class Function>
  void parallel_for(int64_t size, int64_t cost, const Function& function) const {
    dnn::parallel_ranges(dnn::threads_for(threads(), size * cost), size, function);
  }

 private:
  template <class T>
  static std::span<T> as(std::span<std::byte> bytes) {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  std::span<std::byte> workspace_bytes() const;
  std::span<std::byte> state_bytes() const;

  dnn::KernelArgs args_;
  const DynamicKernel::Args* dynamic_ = nullptr;
};

}  // namespace graft
