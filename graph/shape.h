// What is known of a tensor before a graph runs.
#pragma once

#include <initializer_list>
#include <vector>

#include "graft/dnn/layout.h"
#include "graft/graph/dim.h"

namespace graft {

/// A list of `Dim`, or a shape whose rank is unknown. `Shape{}` has rank 0.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<Dim> dims);
  explicit Shape(std::vector<Dim> dims) : dims_(std::move(dims)) {}
  Shape(const TensorShape& shape);
  static Shape unknown();
  /// `rank` unknown sizes.
  static Shape of_rank(int rank);

  bool has_rank() const { return has_rank_; }
  /// Throws unless `has_rank()`, as do `dims` and indexing.
  int rank() const { return static_cast<int>(dims().size()); }
  const std::vector<Dim>& dims() const;
  const Dim& operator[](size_t axis) const { return dims().at(axis); }
  Dim& operator[](size_t axis) { return dims_.at(axis); }
  void push_back(const Dim& dim);

  /// True if the rank and every size are numbers.
  bool is_known() const;
  /// Throws unless `is_known()`.
  TensorShape known() const;
  Dim nr_elements() const;

  /// This shape, given that its rank must be `rank`. Throws if it is another, calling the tensor
  /// `what` ("the filter").
  Shape with_rank(int rank, std::string_view what) const;
  /// Internal. This shape with a symbol, derived from `id`, for everything unknown.
  Shape or_symbols(uint64_t id) const;

  /// True only if the two are equal on every run. Its negation proves nothing: see `differ`.
  friend bool operator==(const Shape& a, const Shape& b);
  /// Internal.
  uint64_t hash() const;
  /// As "[batch, 3, ?, 224]", or "[...]" for an unknown rank.
  std::string to_string() const;

 private:
  std::vector<Dim> dims_;
  bool has_rank_ = true;
  // Stands for a whole shape of unknown rank; 0 is none.
  uint64_t symbol_ = 0;
};

/// True if no run can give both the same shape.
bool differ(const Shape& a, const Shape& b);

/// All that is known of two shapes that must be equal. Throws if they `differ`.
Shape merge(const Shape& a, const Shape& b);

/// The shape that both broadcast to by NumPy's rules. Throws if there can be none.
Shape broadcast(const Shape& a, const Shape& b);

/// An element type, and what is known of the shape.
struct TensorType {
  DType dtype = DType::Float32;
  Shape shape;

  /// As "float32[batch, 3]".
  std::string to_string() const;
};

}  // namespace graft
