// What the operations on real numbers share: a reference for float32 and float64, and fast
// algorithms for float32.
#pragma once

#include "graft/dnn/claim.h"
#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// The claim of a reference whose operands are all float32 or all float64.
template <class Param>
Priority reference_on_reals(const Param& /*param*/, const Problem& problem) {
  return priority_if(problem.has_only(DType::Float32) || problem.has_only(DType::Float64),
                     Priority::Reference);
}

/// Like `visit_dtype`, for a type that is float32 or float64.
template <class Function>
decltype(auto) visit_real_type(DType dtype, const Function& function) {
  if (dtype == DType::Float64) return function.template operator()<double>();
  return function.template operator()<float>();
}

/// A contiguous tensor seen as [outer, size, inner] around one axis.
struct AroundAxis {
  AroundAxis(const TensorShape& shape, int axis)
      : outer(shape.product(0, axis)),
        size(shape[axis]),
        inner(shape.product(axis + 1, shape.ndim)) {}

  int64_t elements() const { return outer * size * inner; }

  int64_t outer;
  int64_t size;
  int64_t inner;
};

}  // namespace graft::dnn
