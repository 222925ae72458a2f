// Running a kernel on converted copies of some of its operands.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// An operand that a kernel gets in another form, in the workspace.
struct StagedOperand {
  /// Inputs count first, then outputs.
  size_t operand;
  size_t bytes;
  /// Makes the copy of an input, or an output from its copy. It needs no workspace.
  Kernel convert;
};

/// A kernel with the operands of `problem` that runs `inner`, converting those that are `staged`.
Kernel with_staging(Kernel inner, const Problem& problem, const std::vector<StagedOperand>& staged);

}  // namespace graft::dnn
