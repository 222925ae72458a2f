// Priorities that depend on nothing but element types.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

inline bool any_problem(const Problem& /*problem*/) { return true; }

inline bool gives_float32(const Problem& problem) {
  return problem.outputs[0].dtype == DType::Float32;
}

inline bool gives_float32_or_float64(const Problem& problem) {
  return gives_float32(problem) || problem.outputs[0].dtype == DType::Float64;
}

/// The priority of an algorithm that claims `Claim` wherever `Applies`.
template <Priority Claim, bool (*Applies)(const Problem&) = any_problem, class Param>
Priority claim(const Param& /*param*/, const Problem& problem) {
  return Applies(problem) ? Claim : Priority::NotApplicable;
}

}  // namespace graft::dnn
