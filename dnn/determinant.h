#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// [..., n, n] -> [...], by elimination with partial pivoting in float64.
struct Determinant {
  static constexpr std::string_view name = "Determinant";

  struct Param {
    void fields(auto&& /*field*/) {}
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
