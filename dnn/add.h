#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// `(a + b) + m` on two tensors of one shape and type, rounded after each addition.
struct Add {
  static constexpr std::string_view name = "Add";

  struct Param {
    /// Converted to the tensors' type.
    float m = 0;

    void fields(auto&& field) { field("m", m); }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

/// MegEngine's name.
using AddForward = Add;

}  // namespace graft::dnn
