#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// Converts input 0 to the type of output 0. Takes strides, and needs no workspace.
///
/// Floats round to nearest. A float becomes an integer by truncation, saturating at the type's
/// limits, with NaN as 0. Integers wrap. Anything but zero becomes true.
struct Cast {
  static constexpr std::string_view name = "Cast";
  struct Param {};
  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
