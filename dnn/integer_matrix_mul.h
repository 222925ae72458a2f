#pragma once

#include "graft/dnn/kernel.h"
#include "graft/dnn/requantization.h"

namespace graft::dnn {

/// (a - zero) (b - zero) for a [..., K] and b [K, N], exact on every processor until int32 wraps,
/// and then the epilogue, which lists the inputs. The operands have 8 bits, and each zero point its
/// operand's type. `a` has one, or one for each row, and `b` one or N.
struct IntegerMatrixMul {
  static constexpr std::string_view name = "IntegerMatrixMul";
  using Param = IntegerEpilogue;

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
