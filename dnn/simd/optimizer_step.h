#pragma once

#include <cstddef>
#include <cstdint>

namespace graft::dnn::simd {

/// What one step of an optimizer does to each element:
///
///   gradient = gradient * scale + decay * weight
///   weight = weight * shrink - rate * direction
///
/// With no state the direction is the gradient, with one it is SGD's, and with two Adam's.
struct StepFactors {
  double scale = 1;
  double decay = 0;
  double shrink = 1;
  double rate = 0;
  double momentum = 0;
  bool nesterov = false;
  /// The gradient's shares in the two moments, and the old second moment's.
  double first_share = 0;
  double second_share = 0;
  double beta2 = 0;
  /// The direction is `first / (sqrt(second) * correction + epsilon)`.
  double correction = 1;
  double epsilon = 0;
};

/// Updates the elements [begin, end). `inputs` are the weight, the states and the gradient, and
/// `outputs` the new weight and states.
using OptimizerStepFunction = void (*)(const StepFactors& factors, size_t nr_states,
                                       const void* const* inputs, void* const* outputs,
                                       int64_t begin, int64_t end);

/// The version for the current instruction set.
OptimizerStepFunction optimizer_step_function();

}  // namespace graft::dnn::simd
