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

/// Converts `count` consecutive elements. The two runs must not overlap.
using ConvertRun = void (*)(const void* source, void* target, int64_t count);

/// The plain conversion between two types, by the rules of `Cast`.
ConvertRun reference_converter(DType from, DType to);

/// The fastest one on the current instruction set.
ConvertRun fast_converter(DType from, DType to);

}  // namespace graft::dnn
