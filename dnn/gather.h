#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// Picks slices of input 0 along an axis by input 1, int32 or int64 indices whose shape replaces
/// that axis. A negative index counts from the back, and one out of range is an error.
struct Gather {
  static constexpr std::string_view name = "Gather";

  struct Param {
    int64_t axis = 0;

    void fields(auto&& field) { field("axis", axis); }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
