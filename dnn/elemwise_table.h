// The table of elementwise functions.
#pragma once

#include <optional>

#include "graft/dnn/activation.h"
#include "graft/dnn/elemwise.h"

namespace graft::dnn {

/// What is known of a function without computing it.
struct ElemwiseInfo {
  /// Kinds of element type, as bits.
  enum Types : uint8_t {
    Floats = 1,
    Integers = 2,
    Bools = 4,
    Numbers = Floats | Integers,
    Bits = Integers | Bools,
    All = Numbers | Bools,
  };

  std::string_view name;
  int arity = 1;
  Types types = Floats;
  /// The first two operands may be swapped.
  bool commutative = false;
  /// Otherwise the result has the type of the last operand.
  bool returns_bool = false;

  bool accepts(DType dtype) const {
    return (types & (is_floating(dtype) ? Floats : (is_integer(dtype) ? Integers : Bools))) != 0;
  }
};

const ElemwiseInfo& info(Elemwise::Mode mode);

/// The activation that computes `mode` with the same alpha and beta, if there is one.
std::optional<Activation> as_activation(Elemwise::Mode mode);

/// The inverse of `as_activation`. Throws for Identity, which has no mode.
Elemwise::Mode mode_of(Activation activation);

}  // namespace graft::dnn
