#include "graft/graph/shape.h"

#include <algorithm>

#include "graft/dnn/error.h"
#include "graft/graph/hash.h"

namespace graft {

Shape Shape::unknown() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

Shape Shape::of_rank(int rank) {
  GRAFT_CHECK(rank >= 0 && rank <= max_rank, "expected a rank of at most ", max_rank, ", got ",
              rank);
  return Shape(std::vector<Dim>(rank));
}

const std::vector<Dim>& Shape::dims() const {
  GRAFT_CHECK(has_rank_, "the rank is not known until the graph runs");
  return dims_;
}

bool Shape::is_known() const { return has_rank_ && std::ranges::all_of(dims_, &Dim::is_known); }

TensorShape Shape::known() const {
  GRAFT_CHECK(is_known(), "the shape ", *this, " is not known until the graph runs");
  TensorShape shape;
  for (const Dim& dim : dims_) shape.push_back(dim.value());
  return shape;
}

Dim Shape::nr_elements() const {
  if (!has_rank_) return symbol_ == 0 ? Dim() : Dim().or_symbol(symbol_);
  Dim symbols = 1;
  Dim numbers = 1;
  for (const Dim& dim : dims_) {
    Dim& product = dim.is_known() ? numbers : symbols;
    product = product * dim;
  }
  return symbols * numbers;
}

Shape Shape::with_rank(int rank, std::string_view what) const {
  if (!has_rank_) return symbol_ == 0 ? of_rank(rank) : of_rank(rank).or_symbols(symbol_);
  GRAFT_CHECK(this->rank() == rank, "expected ", what, " to have rank ", rank, ", got ", *this);
  return *this;
}

Shape Shape::or_symbols(uint64_t id) const {
  Shape shape = *this;
  if (!has_rank_ && symbol_ == 0) shape.symbol_ = id;
  for (size_t i = 0; i < dims_.size(); ++i) shape[i] = dims_[i].or_symbol(hash_combine(id, i));
  return shape;
}

bool operator==(const Shape& a, const Shape& b) {
  if (a.has_rank_ && b.has_rank_) return a.dims_ == b.dims_;
  return a.symbol_ != 0 && a.symbol_ == b.symbol_;
}

uint64_t Shape::hash() const {
  uint64_t hash = symbol_;
  for (const Dim& dim : dims_) hash = hash_combine(hash, dim.hash());
  return hash;
}

std::string Shape::to_string() const { return has_rank_ ? cat(dims_) : "[...]"; }

bool differ(const Shape& a, const Shape& b) {
  return a.has_rank() && b.has_rank() &&
         !std::ranges::equal(a.dims(), b.dims(),
                             [](const Dim& x, const Dim& y) { return !differ(x, y); });
}

Shape merge(const Shape& a, const Shape& b) {
  GRAFT_CHECK(!differ(a, b), "expected equal shapes, got ", a, " and ", b);
  if (!b.has_rank()) return a;
  if (!a.has_rank()) return b;
  Shape shape = a;
  for (int i = 0; i < a.rank(); ++i) shape[i] = merge(a[i], b[i]);
  return shape;
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (a == b || b == Shape{}) return a;
  if (a == Shape{}) return b;
  if (!a.has_rank() || !b.has_rank()) return Shape::unknown();
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int i = 1; i <= std::min(a.rank(), b.rank()); ++i) {
    const Dim& x = a[a.rank() - i];
    const Dim& y = b[b.rank() - i];
    Dim& size = result[result.rank() - i];
    if (x == 1 || y == 1 || x == y) {
      size = x == 1 ? y : x;
    } else if (x.is_known() || y.is_known()) {
      GRAFT_CHECK(!differ(x, y), "expected shapes that broadcast together, got ", a, " and ", b);
      size = merge(x, y);
    } else {
      // Either may turn out to be 1.
      size = x.hash() < y.hash() ? Dim::opaque('b', x, y) : Dim::opaque('b', y, x);
    }
  }
  return result;
}

std::string TensorType::to_string() const { return cat(dtype, shape); }

void Shape::push_back(const Dim& dim) { dims_.push_back(dim); }

Shape::Shape(const TensorShape& shape) : dims_(shape.begin(), shape.end()) {}

Shape::Shape(std::initializer_list<Dim> dims) : dims_(dims) {}

}  // namespace graft
