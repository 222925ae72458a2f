// For operations on every type but the 16-bit floats, which reach them as float32.
#pragma once

#include <algorithm>

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// The claim of such an operation's reference.
template <class Param>
Priority reference_on_plain_types(const Param& /*param*/, const Problem& problem) {
  const auto has_half = [](const auto& layouts) {
    return std::ranges::any_of(layouts, is_half, &TensorLayout::dtype);
  };
  return has_half(problem.inputs) || has_half(problem.outputs) ? Priority::NotApplicable
                                                               : Priority::Reference;
}

/// Like `visit_dtype`, without code for the 16-bit floats.
template <class Function>
decltype(auto) visit_plain_type(DType dtype, const Function& function) {
  return visit_dtype(dtype, [&]<class T>() {
    return function.template operator()<std::conditional_t<is_half(dtype_of<T>), float, T>>();
  });
}

}  // namespace graft::dnn
