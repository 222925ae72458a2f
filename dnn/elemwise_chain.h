#pragma once

#include "graft/dnn/elemwise.h"

namespace graft::dnn {

/// Several elementwise functions at once, without storing what lies between them. Values are
/// numbered: the inputs first, and then the result of each step. A step broadcasts its own operands
/// as `Elemwise` does, so the values, and the outputs too, may differ in shape.
struct ElemwiseChain {
  static constexpr std::string_view name = "ElemwiseChain";
  static constexpr size_t max_steps = 64;
  static constexpr size_t max_inputs = 3 * max_steps;

  struct Step {
    Elemwise::Param function;
    /// Earlier values, as many as the function takes.
    std::vector<size_t> operands;
  };

  struct Param {
    std::vector<Step> steps;
    /// The step whose result each output is. No step comes twice.
    std::vector<size_t> outputs;
  };

  /// True if the fast algorithm takes a step of this function on float32.
  static bool is_fast(Elemwise::Mode mode);

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
