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

/// The adjoint of `Gather`, from the output's gradient and the indices to the data's shape. The
/// slices of a repeated index are added in order. Takes floats.
struct GatherBackward {
  static constexpr std::string_view name = "GatherBackward";
  using Param = Gather::Param;
  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
