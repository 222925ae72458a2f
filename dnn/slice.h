#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// The adjoint of a slice (which is a `Copy`): zeros, with input 0 copied into a window.
struct SliceBackward {
  static constexpr std::string_view name = "SliceBackward";

  struct Param {
    /// Input 0's shape, with strides in the output. Its element type is ignored.
    TensorLayout window;
    /// In elements, from the start of the output to the window's first element.
    int64_t offset = 0;
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
