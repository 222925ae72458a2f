#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// Joins any number of inputs along an axis. Some may be empty.
struct Concat {
  static constexpr std::string_view name = "Concat";

  struct Param {
    int64_t axis = 0;

    void fields(auto&& field) { field("axis", axis); }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

/// The inverse of `Concat`. The outputs' layouts give the sizes of the parts.
struct Split {
  static constexpr std::string_view name = "Split";
  using Param = Concat::Param;
  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
