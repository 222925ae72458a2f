#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// (a [..., K], b [K, N], a's zero point, b's zero points) -> (a - zero) (b - zero) as int32, exact
/// on every processor until it wraps. The operands have 8 bits, and each zero point its operand's
/// type. `a` has one, and `b` one or N.
struct IntegerMatrixMul {
  static constexpr std::string_view name = "IntegerMatrixMul";

  struct Param {
    void fields(auto&& /*field*/) {}
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
