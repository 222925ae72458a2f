// How algorithms claim problems.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

constexpr Priority priority_if(bool applies, Priority priority) {
  return applies ? priority : Priority::NotApplicable;
}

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
  return priority_if(Applies(problem), Claim);
}

/// The claim of an algorithm that takes any problem in float32.
template <Priority priority, class Param>
Priority on_float32(const Param& /*param*/, const Problem& problem) {
  return priority_if(problem.has_only(DType::Float32), priority);
}

}  // namespace graft::dnn
