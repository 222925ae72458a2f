// Softmax along one axis, alone and fused with the change of layout that ends a detector.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// x -> e^x / sum(e^x) along an axis, or its logarithm. The maximum is subtracted first, so large
/// values are safe. A line that holds NaN or +infinity, or only -infinity, becomes NaN, except that
/// "onednn" promises nothing there.
struct Softmax {
  static constexpr std::string_view name = "Softmax";

  struct Param {
    /// A negative axis counts from the back.
    int64_t axis = -1;
    bool log = false;

    void fields(auto&& field) {
      field("axis", axis);
      field("log", log);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

/// [N, C, H, W] -> [N, H * W * C]: softmax over C, transposed to NHWC and flattened.
struct SoftmaxTransposeReshape2d {
  static constexpr std::string_view name = "SoftmaxTransposeReshape2d";

  struct Param {
    void fields(auto&& /*field*/) {}
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
